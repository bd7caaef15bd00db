"""A line's sentences, as in text/sentences.h."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

from placeholders import Line, Span, message_syntax_in

QUOTES = "\"'«»‹›‘’‚“”„"
UNSPACED_STOPS = "。！？｡।॥።፧။។"
STOPS = ".!?…‼⁉؟۔։" + UNSPACED_STOPS
STOP = re.compile(f"([{STOPS}]+)((?:[ \u00a0\u202f](?=»(?: |$)))?[{QUOTES})\\]）」』】》]*)([ \t\u3000]*)")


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
