"""Writes the demo corpus in data/: simple English, and an invented language. data/README.md has its grammar."""

import random
import sys
from dataclasses import dataclass
from pathlib import Path

# English word, invented stem, gender (0 to 2).
ACTORS = [
    ("baker", "pomir", 0), ("farmer", "gald", 1), ("doctor", "sevan", 2), ("sailor", "tormik", 0),
    ("teacher", "luzen", 1), ("painter", "bril", 2), ("king", "odrav", 0), ("queen", "nesh", 1),
    ("dog", "kurb", 2), ("cat", "mirt", 0), ("horse", "hald", 1), ("bird", "tsip", 2),
    ("goat", "zek", 0), ("girl", "yanil", 1), ("boy", "dovik", 2), ("friend", "amrut", 0),
]  # fmt: skip
THINGS = [
    ("apple", "polg", 1), ("book", "skriv", 2), ("letter", "ezik", 0), ("basket", "korz", 1),
    ("lamp", "svit", 2), ("coat", "plash", 0), ("drum", "bumb", 1), ("stone", "kamr", 2),
]  # fmt: skip
PLACES = [
    ("house", "dolm", 0), ("river", "rekv", 1), ("garden", "sadir", 2), ("tower", "vezh", 0),
    ("market", "trung", 1), ("bridge", "mosk", 2), ("forest", "lesht", 0), ("wall", "zidr", 1),
]  # fmt: skip
ADJECTIVES = [
    ("old", "stav"), ("young", "mlen"), ("small", "pik"), ("big", "gron"), ("red", "rush"), ("green", "zelv"),
    ("quiet", "tish"), ("heavy", "tezh"), ("strange", "chud"), ("bright", "yasn"), ("dark", "morv"), ("fine", "lep"),
]  # fmt: skip
# English present, English past, invented stem.
VERBS = [
    ("see", "saw", "vid"), ("find", "found", "nash"), ("follow", "followed", "sled"), ("like", "liked", "lub"),
    ("hear", "heard", "chul"), ("paint", "painted", "farb"), ("bring", "brought", "nos"), ("hide", "hid", "kry"),
    ("want", "wanted", "zhel"), ("forget", "forgot", "zab"), ("pull", "pulled", "vuk"), ("lift", "lifted", "dign"),
]  # fmt: skip
PREPOSITIONS = [("near", "bliz"), ("behind", "iza"), ("in", "vu"), ("under", "pod")]
NUMBERS = [("two", "dva"), ("three", "tre"), ("five", "pyat")]
GENDER_VOWELS = "aou"
SUBJECT, OBJECT, PLACE = "", "m", "st"  # Case endings.


@dataclass
class Phrase:
    english: list[str]
    invented: list[str]
    plural: bool = False
    vowel: str = ""


def noun_phrase(rng: random.Random, nouns: list[tuple[str, str, int]], case: str) -> Phrase:
    word, stem, gender = rng.choice(nouns)
    plural = rng.random() < 0.35
    vowel = GENDER_VOWELS[gender]
    ending = vowel + ("li" if plural else "") + case
    phrase = Phrase([word + ("s" if plural else "")], [stem + ending], plural, vowel)
    for english, invented in rng.sample(ADJECTIVES, rng.choice([0, 0, 1, 1, 2])):
        phrase.english.insert(0, english)
        phrase.invented.append(invented + ending)
    if plural and rng.random() < 0.4:
        english, invented = rng.choice(NUMBERS)
        phrase.english.insert(0, english)
        phrase.invented.append(invented)
    else:
        phrase.english.insert(0, "the")
    return phrase


def sentence_pair(rng: random.Random) -> tuple[str, str]:
    subject = noun_phrase(rng, ACTORS, SUBJECT)
    target = noun_phrase(rng, ACTORS + THINGS, OBJECT)
    present, past, stem = rng.choice(VERBS)
    is_past, is_negative, is_question = rng.random() < 0.5, rng.random() < 0.2, rng.random() < 0.2
    helper = "did" if is_past else "do" if subject.plural else "does"
    negation = ["not"] if is_negative else []
    if is_question:
        english = [helper, *subject.english, *negation, present]
    elif is_negative:
        english = [*subject.english, helper, "not", present]
    else:
        english = [*subject.english, past if is_past else present + ("" if subject.plural else "s")]
    english += target.english
    verb = stem + ("esh" if is_past else "") + subject.vowel + ("n" if subject.plural else "t")
    invented = [*subject.invented, *target.invented, *(["ne"] if is_negative else []), verb]
    if rng.random() < 0.5:
        place = noun_phrase(rng, PLACES, PLACE)
        preposition, postposition = rng.choice(PREPOSITIONS)
        english += [preposition, *place.english]
        invented = [*place.invented, postposition, *invented]
    if is_question:
        return " ".join(english).capitalize() + "?", " ".join(invented).capitalize() + " ka?"
    return " ".join(english).capitalize() + ".", " ".join(invented).capitalize() + "."


def main(folder: Path) -> None:
    rng = random.Random(1)
    seen: dict[str, str] = {}
    for name, count in [("train", 4000), ("valid", 200), ("test", 200)]:
        start = len(seen)
        while len(seen) < start + count:  # No sentence occurs twice, in one set or in two.
            seen.setdefault(*sentence_pair(rng))
        for suffix, lines in [("src", list(seen)), ("tgt", list(seen.values()))]:
            (folder / f"{name}.{suffix}").write_text("\n".join(lines[start:]) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent / "data")
