"""Translates raw text with this model. It needs: pip install ctranslate2 sentencepiece
A model with the OpenNMT Tokenizer needs pyonmttok too.

python translate.py < source.txt > translation.txt

Or, from Python: Translator("this folder").translate(["A line.", "Another."])
"""

import json
import re
import sys
from pathlib import Path

import ctranslate2  # type: ignore[import-not-found]
import sentencepiece  # type: ignore[import-not-found]
from characters import Characters, in_capitals, in_sentence_case, is_in_capitals
from placeholders import Line, message_syntax_in
from sentences import Splitter
from tokenization import OpenNmtTokenizer


class Translator:
    def __init__(self, folder: str | Path, **options: object) -> None:
        """The options are those of ctranslate2.Translator, such as device="cuda"."""
        self.settings = json.loads((Path(folder) / "translate.json").read_text(encoding="utf-8"))
        self.model = ctranslate2.Translator(str(folder), **options)
        self.patterns = [re.compile(pattern) for pattern in self.settings["placeholders"]]
        self.splitter = Splitter(self.settings["splitting"], self.settings["protected_tokens"])
        self.source, self.target = (
            sentencepiece.SentencePieceProcessor(str(Path(folder) / name)) if name else None
            for name in self.settings["subwords"]
        )
        self.opennmt_source, self.opennmt_target = (
            None if each is None else OpenNmtTokenizer(Path(folder), each) for each in self.settings["opennmt"]
        )

    def line(self, text: str, is_part_of_message: bool = False) -> Line:
        number = [re.compile("#")] if is_part_of_message and self.patterns else []
        return Line(text, self.patterns + number, self.settings["protected_tokens"], [])

    def encode(self, text: str) -> list[str]:
        if self.opennmt_source:
            return self.opennmt_source.split(text)
        return list(self.source.encode(text, out_type=str) if self.source else text.split())

    def decode(self, tokens: list[str]) -> str:
        if self.opennmt_target:
            return re.sub("[\r\n]", " ", self.opennmt_target.join(tokens))
        text: str = self.target.decode_pieces(tokens) if self.target else " ".join(tokens)
        return re.sub("[▁\r\n]", " ", text).strip()

    def search(self, sources: list[str], prefixes: list[list[str]]) -> list[list[str]]:
        """The hypotheses of each."""
        start, decoding = self.settings["target_prefix"], self.settings["decoding"]
        results = self.model.translate_batch(
            [prefix + self.encode(source) for prefix, source in zip(prefixes, sources, strict=True)],
            target_prefix=[start] * len(sources), max_batch_size=32, max_input_length=4096,
            num_hypotheses=decoding["beam_size"] if self.patterns else 1,
            disable_unk=self.target is not None and "replace_unknowns" not in decoding,
            suppress_sequences=[["<blank>"], ["<s>"]], **decoding,
        )  # fmt: skip
        return [
            [self.decode(tokens[len(start) :]) for tokens in result.hypotheses] if source.strip() else [""]
            for source, result in zip(sources, results, strict=True)
        ]

    def translate_sentences(self, lines: list[Line], prefixes: list[list[str]]) -> list[str]:
        capitals = [self.settings["match_capitals"] and is_in_capitals(line.text) for line in lines]
        texts = [
            in_sentence_case(line.text, self.settings["source_language"]) if upper else line.text
            for line, upper in zip(lines, capitals, strict=True)
        ]
        sources = [Characters(text, self.source, self.settings) for text in texts]
        found = self.search([source.readable for source in sources], prefixes)
        translations = []
        for line, upper, source, hypotheses in zip(lines, capitals, sources, found, strict=True):
            restored = [source.restore(hypothesis) for hypothesis in hypotheses]
            text, is_in_doubt = next((each for each in restored if line.has_same_tokens(each[0])), restored[0])
            if is_in_doubt:
                print(f"warning: check the unknown characters in the translation of: {line.original}", file=sys.stderr)
            text = in_capitals(text, self.settings["target_language"]) if upper else text
            translations.append(line.restore(text) if self.patterns else text)
        return translations

    def is_too_long(self, text: str) -> bool:
        tokens = self.source.encode(self.line(text).text) if self.source else self.encode(text)
        return len(tokens) > int(self.settings["splitting"]["longest_sentence"])

    def split(self, line: str) -> list[str]:
        """Gaps and sentences in turn, starting and ending with a gap."""
        whole = self.splitter.split(line, self.settings["split_sentences"] or self.is_too_long(line))
        parts = [whole[0]]
        for sentence, gap in zip(whole[1::2], whole[2::2], strict=True):
            parts += [*self.splitter.shorten(sentence, self.is_too_long), gap]
        return parts

    def take_tags(self, line: str) -> tuple[list[str], str]:
        """The tokens that go before each of the line's sentences, and its text. Typed tags hold for all of it."""
        tags = []
        first_word = r"\s*(>>\w+<<|<2[a-z]{2,3}(?:[-_]\w+)?>|\S+(?=[ \t]))[ \t]*(\s*\S.*)"
        while (tagged := re.fullmatch(first_word, line, re.S)) and tagged[1] in self.settings["tags"]:
            tags.append(tagged[1])
            line = tagged[2]
        replaces = tags and tags[0] in self.settings["tags_in_place_of_prefix"]
        return ([] if replaces else self.settings["source_prefix"]) + tags, line

    def translate(self, lines: list[str]) -> list[str]:
        split, sentences, prefixes = [], [], []
        for line in lines:
            prefix, text = self.take_tags(line)
            split.append(self.split(text))
            for sentence in split[-1][1::2]:
                sentences.append(self.line(sentence, any(message_syntax_in(text))))
                prefixes.append(prefix)
        translations = iter(self.translate_sentences(sentences, prefixes))
        for parts in split:
            parts[1::2] = [next(translations) for _ in parts[1::2]]
            for i in range(2, len(parts) - 1, 2):
                if parts[i] in ("", " "):
                    parts[i] = "" if parts[i - 1].endswith(tuple("。！？")) else " "
        return ["".join(parts) for parts in split]


if __name__ == "__main__":
    text = sys.stdin.buffer.read().decode("utf-8-sig")
    translated = Translator(Path(__file__).parent).translate(
        re.split(r"\r?\n", text.removesuffix("\n").removesuffix("\r"))
    )
    sys.stdout.buffer.write("".join(f"{line}\n" for line in translated if text).encode())
