"""Translates raw text with this model. It needs: pip install ctranslate2 sentencepiece

python translate.py < source.txt > translation.txt

Or, from Python: Translator("this folder").translate(["A line.", "Another."])
"""

import json
import re
import sys
from pathlib import Path

import ctranslate2  # type: ignore[import-not-found]
import sentencepiece  # type: ignore[import-not-found]

NUMBERS = 16
TOKEN = r"｟/?(?:1[0-6]|[1-9])/?｠"
OPENING_TAGS = r"｟\d+｠(?:｟/?\d+｠)*"


class Line:
    """A line whose placeholders are numbered tokens: ｟1｠ and ｟/1｠ for a pair of tags, and ｟2/｠ for any other."""

    def __init__(self, text: str, patterns: list[re.Pattern[str]], kept: list[str]) -> None:
        self.original = text
        self.spans: list[tuple[int, int]] = []
        matches = (match for pattern in patterns for match in pattern.finditer(text))
        for match in sorted(matches, key=re.Match.start):
            if match[0].strip() and match[0] not in kept and (not self.spans or match.start() >= self.spans[-1][1]):
                self.spans.append(match.span())
        self.texts = [text[begin:end] for begin, end in self.spans]
        self.closers = self.pair_tags()
        self.tokens = [""] * len(self.spans)
        for count, i in enumerate(sorted(set(range(len(self.spans))) - set(self.closers.values()))):
            self.tokens[i] = f"｟{count % NUMBERS + 1}{'' if i in self.closers else '/'}｠"
            if i in self.closers:
                self.tokens[self.closers[i]] = self.tokens[i].replace("｟", "｟/")
        for (begin, end), token in reversed(list(zip(self.spans, self.tokens, strict=True))):
            text = text[:begin] + token + text[end:]
        self.text = re.sub(rf"(?:^| )({OPENING_TAGS})(?!｟/?\d+｠| |$)", r"\1 ", text) if patterns else text

    def pair_tags(self) -> dict[int, int]:
        closers, stack = {}, list[tuple[str, int]]()
        for i, text in enumerate(self.texts):
            tag = re.fullmatch(r"([<｟])(/?)([^!\s][^\s]*?)(\s.*)?(?<!/)[>｠]", text)
            if tag and not tag[2]:
                stack.append((tag[1] + tag[3].lower(), i))
            elif tag and any(name == tag[1] + tag[3].lower() for name, _ in stack):
                while (top := stack.pop())[0] != tag[1] + tag[3].lower():
                    continue
                closers[top[1]] = i
        return closers

    def has_same_tokens(self, translation: str) -> bool:
        return sorted(re.findall(TOKEN, translation)) == sorted(self.tokens)

    def restore(self, translation: str) -> str:
        """A token that is out of place is dropped, and what is missing goes to the end."""
        waiting = sorted(set(range(len(self.spans))) - set(self.closers.values()))
        to_close: list[int] = []

        def original_of(token: str) -> str:
            if to_close and self.tokens[to_close[-1]] == token:
                return self.texts[to_close.pop()]
            for i in waiting:
                if self.tokens[i] == token:
                    waiting.remove(i)
                    to_close.extend([self.closers[i]] if i in self.closers else [])
                    return self.texts[i]
            return ""

        translation = re.sub(rf"( ?)({OPENING_TAGS}) ", lambda tags: f" {tags[2]}{tags[1]}", translation)
        text = re.sub(TOKEN, lambda token: original_of(token[0]), translation)
        while to_close or waiting:
            text += original_of(self.tokens[to_close[-1] if to_close else waiting[0]])
        return self.original.replace(self.original.strip(), text.strip(), 1) if self.original.strip() else self.original

    def split(self) -> list[str]:
        """Sentences, and between them the spaces. It splits only outside placeholders and pairs of tags."""
        closed = [(self.spans[i][0], self.spans[self.closers.get(i, i)][1]) for i in range(len(self.spans))]
        parts, done = [], 0
        for gap in re.finditer(
            r"(?:(?<=[!?])|(?<=\w\w\.)(?<!\b[A-Z][a-z]\.)) +(?=\S)|(?<=[。！？]) *(?=\S)", self.original
        ):
            if not self.original[gap.end()].islower() and not any(begin < gap.end() < end for begin, end in closed):
                parts += [self.original[done : gap.start()], gap[0]]
                done = gap.end()
        return [*parts, self.original[done:]]


def is_in_capitals(text: str) -> bool:
    return text.isupper() and sum(len(word) > 1 and word.isalpha() for word in re.split(r"[ .,:;!?｟｠]", text)) > 1


class Translator:
    def __init__(self, folder: str | Path, **options: object) -> None:
        """The options are those of ctranslate2.Translator, such as device="cuda"."""
        self.settings = json.loads((Path(folder) / "translate.json").read_text(encoding="utf-8"))
        self.model = ctranslate2.Translator(str(folder), **options)
        self.patterns = [re.compile(pattern) for pattern in self.settings["placeholders"]]
        self.source, self.target = (
            sentencepiece.SentencePieceProcessor(str(Path(folder) / name)) if name else None
            for name in self.settings["subwords"]
        )

    def line(self, text: str) -> Line:
        return Line(text, self.patterns, self.settings["protected_tokens"])

    def encode(self, text: str) -> list[str]:
        tag, _, rest = text.strip().partition(" ")
        prefix, text = ([tag], rest) if tag in self.settings["tags"] else (self.settings["source_prefix"], text)
        return [*prefix, *(self.source.encode(text, out_type=str) if self.source else text.split())]

    def decode(self, tokens: list[str]) -> str:
        text: str = self.target.decode_pieces(tokens) if self.target else " ".join(tokens)
        return re.sub("[▁\r\n]", " ", text).strip()

    def translate_sentences(self, sentences: list[str]) -> list[str]:
        lines = [self.line(sentence) for sentence in sentences]
        capitals = [self.settings["match_capitals"] and is_in_capitals(line.text) for line in lines]
        sources = [
            re.sub(r"[^\W\d]", lambda first: first[0].upper(), line.text.lower(), count=1) if upper else line.text
            for line, upper in zip(lines, capitals, strict=True)
        ]
        start, decoding = self.settings["target_prefix"], self.settings["decoding"]
        results = self.model.translate_batch(
            [self.encode(source) for source in sources], target_prefix=[start] * len(lines), max_batch_size=32,
            max_input_length=4096, num_hypotheses=decoding["beam_size"] if self.patterns else 1, **decoding,
        )  # fmt: skip
        translations = []
        for line, upper, result in zip(lines, capitals, results, strict=True):
            texts = [self.decode(tokens[len(start) :]) if line.text.strip() else "" for tokens in result.hypotheses]
            text = next(filter(line.has_same_tokens, texts), texts[0])
            text = text.upper() if upper else text
            translations.append(line.restore(text) if self.patterns else text)
        return translations

    def translate(self, lines: list[str]) -> list[str]:
        split = [self.line(line).split() if self.settings["split_sentences"] else [line] for line in lines]
        for parts in split:
            if (tag := parts[0].strip().partition(" ")[0]) in self.settings["tags"]:
                parts[2::2] = [f"{tag} {sentence}" for sentence in parts[2::2]]
        translations = iter(self.translate_sentences([sentence for parts in split for sentence in parts[::2]]))
        for parts in split:
            parts[::2] = [next(translations) for _ in parts[::2]]
            parts[1::2] = ["" if before.endswith(tuple("。！？")) else " " for before in parts[:-1:2]]
        return ["".join(parts) for parts in split]


if __name__ == "__main__":
    text = sys.stdin.buffer.read().decode("utf-8-sig")
    translated = Translator(Path(__file__).parent).translate(
        re.split(r"\r?\n", text.removesuffix("\n").removesuffix("\r"))
    )
    sys.stdout.buffer.write("".join(f"{line}\n" for line in translated if text).encode())
