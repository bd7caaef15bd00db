"""Numbered tokens in place of markup and variables, as in text/masker.h."""

import re
from collections.abc import Iterator

NUMBERS = 16
TOKEN = r"｟/?(?:1[0-6]|[1-9])/?｠"
OPENING_TAGS = r"｟\d+｠(?:｟/?\d+｠)*"

MESSAGE_START = re.compile(
    r"\{\s*[\w.]+\s*,\s*(plural|select|selectordinal)\s*,\s*(offset:\s*\d+\s+)?=?[\w.-]+\s*\{", re.A
)
BRANCH_END = re.compile(r"\}\s*(=?[\w.-]+\s*\{|\})", re.A)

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
