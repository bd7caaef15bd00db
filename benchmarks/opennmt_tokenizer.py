"""Compares our OpenNMT Tokenizer with pyonmttok: tokens, joined text and speed. Run it with the tests' Python."""

import argparse
import gzip
import json
import random
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyonmttok  # type: ignore[import-not-found]
from workloads import REPO, Settings

MODES = ["conservative", "aggressive", "char", "space", "none"]
JOINERS = {"joiner_annotate": True}
SPACERS = {"spacer_annotate": True}
SWITCHES = ["no_substitution", "allow_isolated_marks", "preserve_placeholders", "preserve_segmented_tokens"]
SWITCHES += ["support_prior_joiners", "segment_case", "segment_numbers", "segment_alphabet_change"]
# What a random line is made of: words of many scripts and cases, marks, numbers, signs, spaces and placeholders.
ALPHABETS = [
    "abcdeinrst",
    "ABDEINRST",
    "äöüßéñçİıǅẞ",
    "абвгдеЖЯЁ",
    "αβγσςΣΑΩάΐ",
    "測試日本々",
    "あいアーｶ",
    "한국어",
    "ไทยก้ั",
]
ALPHABETS += ["مرحبًاـ", "שָׁלוֹם", "हिन्दी", "ᏣᎳꭰ", "ႠაᲐ", "𐐀𐐨", "0123456789", "½²Ⅳ٣", "\u0301\u0308\u20e3\ufe0f"]
ALPHABETS += [
    ".,-_",
    ".,-_'ʼ!?%$/«»。、",
    "😀€©\u200d\u200b\xad",
    " ",
    " ",
    " ",
    " ",
    " ",
    "\xa0\u3000\u2028\t\x01\x7f\ufeff",
]
ALPHABETS += ["￭▁％＃：｟｠"]
WHOLE = ["｟a｠", "｟b c：D｠", "｟｠", "％0020", "@@", "the", "The", "THE", "ij", "A", "lesson", "ANNOUNCEMENTS"]


class Ours:
    def __init__(self, program: Path) -> None:
        self.process = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")

    def ask(self, options: Settings, lines: list[str], tokens: list[list[str]], training: bool = False) -> Any:
        files = {key: value for key, value in options.items() if key.endswith("_path")}
        others = {key: value for key, value in options.items() if key not in files}
        request = {"options": others, "files": files, "lines": lines, "tokens": tokens, "training": training}
        assert self.process.stdout
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


def random_lines(count: int, rng: random.Random) -> list[str]:
    def run() -> str:
        return (
            rng.choice(WHOLE)
            if rng.random() < 0.15
            else "".join(rng.choices(rng.choice(ALPHABETS), k=rng.randint(1, 4)))
        )

    return ["".join(run() for _ in range(rng.randint(1, 10))) for _ in range(count)]


def learn_models(lines: list[str], folder: Path) -> list[Settings]:
    """BPE in each of its formats, with and without a restricted vocabulary, and SentencePiece."""
    words = pyonmttok.Tokenizer("aggressive", **JOINERS)
    bpe = pyonmttok.BPELearner(words, symbols=2000)
    pieces = pyonmttok.SentencePieceLearner(vocab_size=1000, character_coverage=0.98, hard_vocab_limit=False)
    for line in lines:
        bpe.ingest(line)
        pieces.ingest(line)
    learnt = bpe.learn(str(folder / "bpe"))
    pieces.learn(str(folder / "pieces"))
    counts = Counter(token for line in lines for token in learnt(line))
    counts.update({f"▁{token.strip('￭')}": count for token, count in counts.items()})
    (folder / "counts").write_text("".join(f"{token} {count}\n" for token, count in counts.items()))
    merges = (folder / "bpe").read_text().split("\n", 1)[1]
    ends = "".join(f"{letter} </w>\n" for letter in "edst")
    (folder / "old").write_text(ends + merges)
    (folder / "lua").write_text(f"v3;true;true;true;<w>;</w>\n<w> t\n<w>t he\n{ends}{merges}")
    restricted = {"vocabulary_path": str(folder / "counts"), "vocabulary_threshold": 20}
    models: list[Settings] = [{"bpe_model_path": str(folder / name)} for name in ("bpe", "old", "lua")]
    return [*models, models[0] | restricted, models[1] | restricted, {"sp_model_path": str(folder / "pieces")}]


def each_option(models: list[Settings]) -> Iterator[Settings]:
    for mode in MODES:
        yield {"mode": mode}
        yield {"mode": mode} | JOINERS
    others: list[Settings] = [{name: True} for name in SWITCHES]
    others += [
        {"case_markup": True},
        {"case_markup": True, "soft_case_regions": True},
        {"case_markup": True, "lang": "tr"},
    ]
    others += [{"joiner_new": True}, {"joiner": "@@"}, {"segment_alphabet": ["Han", "Thai"]}, *models]
    for other in others:
        yield {"mode": "aggressive"} | JOINERS | other
    for other in (SPACERS, SPACERS | {"spacer_new": True}, {"with_separators": True}):
        yield {"mode": "conservative"} | other


def random_options(models: list[Settings], rng: random.Random) -> Settings:
    options: Settings = {"mode": rng.choice(MODES + MODES[:2] * 2)} | {
        name: True for name in SWITCHES if rng.random() < 0.3
    }
    options |= rng.choice(
        [
            {},
            JOINERS,
            JOINERS,
            JOINERS | {"joiner_new": True},
            SPACERS,
            SPACERS | {"spacer_new": True},
            {"with_separators": True},
        ]
    )
    joiner = "@" if "support_prior_joiners" in options else "@@"
    options |= rng.choice([{}, {}, {"joiner": joiner}, {"segment_alphabet": ["Han", "Latin", "Katakana"]}])
    if options["mode"] in MODES[:3] and rng.random() < 0.5:
        options |= {"case_markup": True, "soft_case_regions": rng.random() < 0.5}
        options |= rng.choice([{}, {}, {"lang": "nl"}, {"lang": "el"}, {"lang": "tr"}])
    return options | rng.choice([{}, {}, {}, *models])


def differences(
    ours: Ours, options: Settings, lines: list[str], rng: random.Random
) -> list[tuple[object, object, object]]:
    """Each is an input, their result and ours. Tokens are also joined in a random order, as a poor model has them."""
    theirs = pyonmttok.Tokenizer(**options)
    expected = theirs.tokenize_batch(lines, training=False)[0]
    written = expected + [rng.sample(tokens, len(tokens)) for tokens in expected[:2000]]
    found = ours.ask(options, lines, written)
    pairs = [*zip(lines, expected, found["tokens"], strict=True)]
    pairs += zip(written, map(theirs.detokenize, written), found["lines"], strict=True)
    return [each for each in pairs if each[1] != each[2]]


def speeds(ours: Ours, models: list[Settings], lines: list[str]) -> None:
    print("\n| Options | pyonmttok, lines/s | nmt-train, lines/s |\n|---|---|---|")
    plain: Settings = {"mode": "aggressive"} | JOINERS
    for label, options in {
        "Aggressive": plain,
        "And BPE": plain | models[0],
        "And case markup": plain | models[0] | {"case_markup": True},
    }.items():
        with tempfile.NamedTemporaryFile("w") as file:  # Its fastest way, which makes no Python objects.
            print(*lines, sep="\n", file=file, flush=True)
            start = time.perf_counter()
            pyonmttok.Tokenizer(**options).tokenize_file(file.name, "/dev/null", num_threads=1)
            theirs = time.perf_counter() - start
        print(f"| {label} | {len(lines) / theirs:,.0f} | {len(lines) / ours.ask(options, lines, [])['seconds']:,.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="all .gz files under this folder are the real text")
    parser.add_argument("--program", type=Path, default=REPO / "build/cpu/bin/opennmt_tokenize")
    parser.add_argument("--combinations", type=int, default=1000)
    options = parser.parse_args()
    rng, ours = random.Random(1), Ours(options.program)
    files = sorted(options.data.rglob("*.gz"))
    real = [line for file in files for line in gzip.decompress(file.read_bytes()).decode().split("\n")[:-1]]
    with tempfile.TemporaryDirectory() as folder:
        models = learn_models(rng.sample(real, min(len(real), 10000)) + random_lines(5000, rng), Path(folder))
        singles = [(each, real + random_lines(5000, rng)) for each in each_option(models)]
        share = -(-len(real) // options.combinations)  # The combinations divide the real text among them.
        mixed = [
            (random_options(models, rng), real[i * share :][:share] + random_lines(300, rng))
            for i in range(options.combinations)
        ]
        print("| Settings | Lines for each | Differences |\n|---|---|---|")
        for label, cases in [("single options", singles), ("random combinations", mixed)]:
            found = [(settings, each) for settings, lines in cases for each in differences(ours, settings, lines, rng)]
            print(f"| {len(cases):,} {label} | {len(cases[0][1]):,} | {len(found)} |", *found[:3], flush=True)
        speeds(ours, models, real)


if __name__ == "__main__":
    main()
