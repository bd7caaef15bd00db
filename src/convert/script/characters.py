"""Capitals, and characters that a model lacks, as in text/line_encoder.h."""

import re
import unicodedata
from itertools import count
from typing import Any

WORD_LETTER = r"(?:(?![\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff])[^\W_])"  # Of a script with spaces.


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
