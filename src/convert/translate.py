"""Translates raw text with this model. It needs: pip install ctranslate2 sentencepiece

python translate.py < source.txt > translation.txt

Or, from Python: Translator("this folder").translate(["A line.", "Another."])
"""

import json
import re
import sys
import unicodedata
from collections.abc import Callable, Iterator
from itertools import count, pairwise
from pathlib import Path
from typing import Any

import ctranslate2  # type: ignore[import-not-found]
import sentencepiece  # type: ignore[import-not-found]

NUMBERS = 16
TOKEN = r"｟/?(?:1[0-6]|[1-9])/?｠"
OPENING_TAGS = r"｟\d+｠(?:｟/?\d+｠)*"

MESSAGE_START = re.compile(
    r"\{\s*[\w.]+\s*,\s*(plural|select|selectordinal)\s*,\s*(offset:\s*\d+\s+)?=?[\w.-]+\s*\{", re.A
)
BRANCH_END = re.compile(r"\}\s*(=?[\w.-]+\s*\{|\})", re.A)
QUOTES = "\"'«»‹›‘’‚“”„"
UNSPACED_STOPS = "。！？｡।॥።፧။។"
STOPS = ".!?…‼⁉؟۔։" + UNSPACED_STOPS
STOP = re.compile(f"([{STOPS}]+)((?:[ \u00a0\u202f](?=»(?: |$)))?[{QUOTES})\\]）」』】》]*)([ \t\u3000]*)")
WORD_LETTER = r"(?:(?![\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff])[^\W_])"  # Of a script with spaces.

Span = tuple[int, int]


def message_syntax_in(text: str) -> Iterator[Span]:
    """What stands around the branches of ICU's plural and select messages."""
    unclosed: list[list[Span]] = []
    done = 0
    for brace in re.finditer("[{}]", text):
        if brace.start() < done:
            continue
        if brace[0] == "{":
            syntax = MESSAGE_START.match(text, brace.start())
            unclosed.append([syntax.span()] if syntax else [])
        else:
            message = unclosed.pop() if unclosed else []
            syntax = BRANCH_END.match(text, brace.start()) if message else None
            if syntax and syntax[0].endswith("{"):
                unclosed.append([*message, syntax.span()])
            elif syntax:
                yield from (*message, syntax.span())
        done = syntax.end() if syntax else done


class Line:
    """A line whose placeholders are numbered tokens: ｟1｠ and ｟/1｠ for a pair of tags, and ｟2/｠ for any other."""

    def __init__(self, text: str, patterns: list[re.Pattern[str]], kept: list[str], syntax: list[Span]) -> None:
        self.original = without_syntax = text
        self.spans: list[Span] = []
        for begin, end in syntax:
            without_syntax = without_syntax[:begin] + " " * (end - begin) + without_syntax[end:]
        matches = (match for pattern in patterns for match in pattern.finditer(without_syntax))
        found = [match.span() for match in matches if match[0].strip() and match[0] not in kept]
        for begin, end in sorted(syntax + found, key=lambda span: span[0]):
            if not self.spans or begin >= self.spans[-1][1]:
                self.spans.append((begin, end))
        self.texts = [text[begin:end] for begin, end in self.spans]
        self.closers = self.pair_tags()
        self.tokens = [""] * len(self.spans)
        for number, i in enumerate(sorted(set(range(len(self.spans))) - set(self.closers.values()))):
            self.tokens[i] = f"｟{number % NUMBERS + 1}{'' if i in self.closers else '/'}｠"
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


class Splitter:
    """Cuts a line into sentences. Spaces, block tags, a message's syntax and tags around several stay between them."""

    def __init__(self, rules: dict[str, Any], kept: list[str]) -> None:
        self.rules, self.kept = rules, kept
        self.patterns = [re.compile(pattern) for pattern in rules["placeholders"]]

    def may_be_abbreviation(self, word: str) -> bool:
        shapes = r"([^.0-9]{1,3}\.)+[^.0-9]{1,2}|[B-DF-HJ-NP-TV-XZb-df-hj-np-tv-xz][b-df-hj-np-tv-xz]+|.*[a-z]str"
        ordinals = r"|[0-9]{1,3}|[0-9]{1,2}\.[0-9]{1,2}|[IVX]+" if self.rules["has_ordinals"] else ""
        is_initial = len(word) == 1 and word.lower() != word.upper()
        return is_initial or word in self.rules["abbreviations"] or bool(re.fullmatch(shapes + ordinals, word))

    def ends_sentence(self, before: str, stop: re.Match[str], after: str) -> bool:
        marks, closers, spaces = stop.groups()
        if marks[-1] in UNSPACED_STOPS:
            return bool(after) and not (closers and after[0] in "とっ、，")
        following = after.lstrip(QUOTES + "([（「『【《¿¡-–— \u00a0\u202f")
        if not spaces or not following or following[0].islower() or following[0] in STOPS + ",;:=)":
            return False
        opener = re.match(r"[^\W\d_]+\b(?!\.)", following)
        is_before_opener = opener is not None and opener[0] in self.rules["openers"]
        if marks.endswith(("..", "…")):
            return is_before_opener
        if marks != ".":
            return not closers or is_before_opener or after[0] in QUOTES
        word = re.split(r"[^\w\u0300-\u0963.,:'’]|_", before[-17:])[-1]
        word = word.lstrip(".,:'’") if len(word) <= 16 else ""
        if (len(before) <= 16 and re.fullmatch(r"\s*[0-9.]*", before)) or (
            word in self.rules["titles"] and not closers
        ):
            return False
        if self.may_be_abbreviation(word):
            return is_before_opener or any(each in QUOTES for each in closers)
        is_short = 0 < len(word) <= 4 and word[-1].lower() != word[-1].upper()
        return not (following[0] in "0123456789" and is_short and not closers)

    def sentence_ends(self, line: Line, begin: int, end: int) -> Iterator[int]:
        """The rules see that part without its pairs of tags, and with a word for any other placeholder."""
        places = {span[0]: i for i, span in enumerate(line.spans)}
        plain, starts, waiting, at = "", list[int](), begin, begin
        while at < end:
            i = places.get(at)
            plain += line.original[at] if i is None else "Xa" if line.tokens[i].endswith("/｠") else ""
            starts += [waiting] * (len(plain) - len(starts))
            at = at + 1 if i is None else line.spans[i][1]
            waiting = waiting if i in line.closers else at
        start = 0
        for stop in STOP.finditer(plain):
            if self.ends_sentence(plain[start : stop.start()], stop, plain[stop.end() : stop.end() + 100]):
                start = stop.end()
                yield starts[start]

    def is_block_edge(self, line: Line, i: int) -> bool:
        tag = re.match(r"</?(\w+)[\s/>]", line.texts[i])
        if not (tag and tag[1].lower() in self.rules["block_tags"]) and line.texts[i] not in (r"\n", r"\r\n"):
            return False
        return not line.tokens[i].endswith("/｠") or not line.original[line.spans[i][1] :].lstrip(" ")[:1].islower()

    @staticmethod
    def core_of(text: str, begin: int, end: int, partners: dict[Span, Span]) -> Span:
        """Without the spaces at its ends, and the tags there whose partners lie outside it."""
        tags = [tag for tag in partners if begin <= tag[0] < end]
        first, last, at = begin, end, begin
        for tag in tags:
            if text[at : tag[0]].strip():
                break
            first, at = first if begin <= partners[tag][0] < end else tag[1], tag[1]
        at = end
        for tag in reversed(tags):
            if tag[0] < first or text[tag[1] : at].strip():
                break
            last, at = last if begin <= partners[tag][0] < end else tag[0], tag[0]
        first += len(text[first:last]) - len(text[first:last].lstrip())
        return first, first + len(text[first:last].rstrip())

    def split(self, text: str, at_sentences: bool) -> list[str]:
        """Gaps and sentences in turn, starting and ending with a gap."""
        syntax = list(message_syntax_in(text))
        if not at_sentences and not syntax:
            return ["", text, ""]
        line = Line(text, self.patterns, self.kept, syntax)
        blocks = [span for i, span in enumerate(line.spans) if at_sentences and self.is_block_edge(line, i)]
        dividers = set(syntax + blocks)
        edges = sorted(edge for span in dividers for edge in span)
        parts = list(pairwise([0, *edges, len(text)]))[::2]
        ends = {0, *edges, len(text)} | {
            end for part in parts if at_sentences for end in self.sentence_ends(line, *part)
        }
        pairs = [(line.spans[i], line.spans[closer]) for i, closer in line.closers.items()]
        partners = dict(sorted(pairs + [pair[::-1] for pair in pairs]))

        def cores() -> list[Span]:
            return [self.core_of(text, *span, partners) for span in pairwise(sorted(ends)) if span not in dividers]

        words: list[Span] = []
        while words != (words := cores()):  # No pair is torn from its words, except by a message's syntax.
            whole = [pair for pair in pairs if any(begin <= tag[0] < end for tag in pair for begin, end in words)]
            torn = {end for end in ends for first, last in whole if first[0] < end < last[1]}
            ends -= torn - {edge for span in syntax for edge in span}
        cuts = [edge for begin, end in cores() if begin < end for edge in (begin, end)]
        return [text[begin:end] for begin, end in pairwise([0, *cuts, len(text)])]

    def shorten(self, sentence: str, is_too_long: Callable[[str], bool]) -> list[str]:
        """Halves it at a clause or else a word, until it is short enough. The parts have gaps between them."""
        if not is_too_long(sentence):
            return [sentence]
        inside = {
            at for begin, end in Line(sentence, self.patterns, self.kept, []).spans for at in range(begin + 1, end)
        }

        def merit(at: int) -> tuple[bool, int, int]:
            kinds = [("",), (" ",), (", ", "，", "、"), (". ", "! ", "? ", "; ", ": ", "；")]
            rank = max(rank for rank, marks in enumerate(kinds) if sentence.endswith(marks, 0, at))
            return abs(at - len(sentence) // 2) <= len(sentence) // 4, rank, -abs(at - len(sentence) // 2)

        middle = max((at for at in range(1, len(sentence)) if at not in inside), key=merit, default=0)
        if middle == 0:
            return [sentence]
        first, second = (self.shorten(half.strip(), is_too_long) for half in (sentence[:middle], sentence[middle:]))
        return [*first, " ", *second]


class Characters:
    """Gives the model each word that it can't read with stand-ins for its letters, or as a number, and puts it back."""

    def __init__(self, text: str, model: Any, settings: dict[str, Any]) -> None:
        self.model, self.stand_ins = model, settings["stand_ins"]
        self.words: list[tuple[str, str, bool]] = []  # Each with what a copy of it is, and whether that is a number.
        self.start = self.end = ""  # Symbols there bypass the model.
        self.readable = text = "".join(settings["plain_marks"].get(each, each) for each in text)
        if model is None:
            return
        unknown = re.escape("".join(each for each in set(text) if each not in self.stand_ins and not self.knows(each)))
        symbols = re.sub(r"[^\W\d_]", "", unknown)
        if symbols and (ends := re.fullmatch(rf"([{symbols} ]*(?: |$|(?=\W)))?(.*?)([{symbols} ]*)", text)):
            self.start, text, self.end = ends.groups("")
        part = rf"(?:{WORD_LETTER}|[™℠⁺⁻{unknown}])"
        unreadable = rf"{part}*[{unknown}]{part}*"
        self.readable = re.sub(
            rf"({unreadable}(?: {unreadable})*)|{part}+" if unknown else f"{part}+", self.given, text
        )

    def knows(self, text: str) -> bool:
        return self.model.unk_id() not in self.model.encode(text)

    def given(self, match: re.Match[str]) -> str:
        word = match[0]
        if match.lastindex and not self.knows(word):
            taken = match.string + "".join(each[1] for each in self.words)
            self.words.append((word, next(str(n) for n in count(731, 3) if str(n) not in taken), True))
            return self.words[-1][1] if self.knows(self.words[-1][1]) else ""
        given = copied = ""
        for letter in word:
            is_raised = re.match("<(super|sub|fraction|circle)>", unicodedata.decomposition(letter))
            lowered = unicodedata.normalize("NFKC", letter).replace("⁄", "/").replace("−", "-")
            plain = self.stand_ins.get(letter, lowered if is_raised and not letter.isalpha() else letter)
            plain = " " + plain if given and "/" in plain else plain
            given, copied = given + (plain if letter in self.stand_ins else letter), copied + plain
        if copied != word:
            self.words.append((word, copied, False))
        return given

    def restore(self, text: str) -> tuple[str, bool]:
        """The text, and whether a character is lost or stands at a guessed place."""
        is_in_doubt = False
        for word, copied, is_number in self.words:
            edge = "[0-9]" if is_number else WORD_LETTER
            if place := re.search(f"(?<!{edge}){re.escape(copied)}(?!{edge})", text):
                text = text[: place.start()] + word + text[place.end() :]
            elif is_number or word not in text:
                text, is_in_doubt = f"{text} {word}".strip() if is_number else text, True
        return self.start + text + self.end, is_in_doubt


def is_in_capitals(text: str) -> bool:
    return text.isupper() and sum(len(word) > 1 and word.isalpha() for word in re.split(r"[ .,:;!?｟｠]", text)) > 1


def has_dotless_i(language: str) -> bool:
    return re.split("[-_]", language)[0] in ("tr", "tur", "az", "aze")


def in_capitals(text: str, language: str) -> str:
    return (text.replace("i", "İ") if has_dotless_i(language) else text).upper()


def in_sentence_case(text: str, language: str) -> str:
    small = (text.replace("İ", "i").replace("I", "ı") if has_dotless_i(language) else text).lower()
    return re.sub(r"[^\W\d]", lambda first: in_capitals(first[0], language), small, count=1)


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

    def line(self, text: str, is_part_of_message: bool = False) -> Line:
        number = [re.compile("#")] if is_part_of_message and self.patterns else []
        return Line(text, self.patterns + number, self.settings["protected_tokens"], [])

    def encode(self, text: str) -> list[str]:
        return list(self.source.encode(text, out_type=str) if self.source else text.split())

    def decode(self, tokens: list[str]) -> str:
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
        tokens = self.source.encode(self.line(text).text) if self.source else text.split()
        return len(tokens) > int(self.settings["splitting"]["longest_sentence"])

    def split(self, line: str) -> list[str]:
        """Gaps and sentences in turn, starting and ending with a gap."""
        whole = self.splitter.split(line, self.settings["split_sentences"] or self.is_too_long(line))
        parts = [whole[0]]
        for sentence, gap in zip(whole[1::2], whole[2::2], strict=True):
            parts += [*self.splitter.shorten(sentence, self.is_too_long), gap]
        return parts

    def translate(self, lines: list[str]) -> list[str]:
        split, sentences, prefixes = [], [], []
        for line in lines:
            tag, _, rest = line.lstrip().partition(" ")  # One that is typed holds for all of the line.
            prefix, text = (
                ([tag], rest.lstrip()) if tag in self.settings["tags"] else (self.settings["source_prefix"], line)
            )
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
