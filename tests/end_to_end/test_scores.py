"""Every score against the sacrebleu package."""

import gzip
import json
import random

import pytest
from conftest import REPO, events, lines_of, run
from sacrebleu.metrics import BLEU, CHRF

AWKWARD = [
    "It costs $1,000.50, i.e. 3-4% more...", "1.,2 ,.3 a.,b 5.-6 2020.", "&quot;a&quot; &amp;lt; b &gt; <skipped>c",
    "l'été — «naïve» „Größe“ 10⁶ m² ½ €5", "no\u00a0break\u202fthin\u2028line\u3000wide\u200bzero\x1cfs\x85nel",
    "我喜欢猫。他说：“好的！”𠀋 2020年…", "日本語のテキスト、カタカナ。", "İSTANBUL ΟΔΟΣ ẞ ǅ",
    "(a) [b] {c} d/e f\\g h_i ~`^|",
    "tab\there\rcr \0nul", "😀👍🏽 e\u0301", "", " ", ".", "-", "a", "trailing  ", "  leading", "!hi", "hi!", "٣.٤ ४,५",
]  # fmt: skip
VARIANTS = [("bleu", name) for name in ["13a", "intl", "zh", "char", "none"]] + [("chrf", "13a"), ("chrf++", "13a")]


def compare(folder, hypotheses, references, metric="bleu", tokenize="13a", lowercase=False):
    for name, lines in [("hypotheses", hypotheses), ("references", references)]:
        (folder / name).write_bytes("".join(line + "\n" for line in lines).encode())
    arguments = ["--predictions_file", folder / "hypotheses", "--labels_file", folder / "references"]
    ours = json.loads(
        run("bleu", *arguments, "--metric", metric, "--tokenize", tokenize, *["--lowercase"] * lowercase).stdout
    )
    if metric == "bleu":
        scorer = BLEU(tokenize=tokenize, lowercase=lowercase, force=True)
    else:
        scorer = CHRF(word_order=2 * (metric == "chrf++"), lowercase=lowercase)
    assert ours["score"] == pytest.approx(scorer.corpus_score(hypotheses, [references]).score, abs=1e-9)
    assert ours["signature"].split("|version")[0] == str(scorer.get_signature()).split("|version")[0]
    return ours["score"]


def damage(line, rng):
    letters = [letter for letter in line if rng.random() > 0.04]
    return "".join(letter.swapcase() if rng.random() < 0.04 else letter for letter in letters)


@pytest.mark.parametrize("lowercase", [False, True])
@pytest.mark.parametrize(("metric", "tokenize"), VARIANTS)
def test_awkward_text(tmp_path, metric, tokenize, lowercase):
    rng = random.Random(1)
    references = AWKWARD + [rng.choice(["", " "]).join(rng.sample(AWKWARD, 3)) for _ in range(300)]
    references += ["".join(rng.choices("1a.,- '&;", k=12)) for _ in range(300)]
    assert (
        10 < compare(tmp_path, [damage(line, rng) for line in references], references, metric, tokenize, lowercase) < 99
    )


@pytest.mark.parametrize("metric", ["bleu", "chrf++"])
@pytest.mark.parametrize(
    ("hypothesis", "reference"),
    [
        ("", "a b c d"),
        ("a b c d", ""),
        ("a b c", "a b c"),
        ("a x b y c", "a b c d e f"),
        ("w x y z", "a b c d"),
        ("a a a a a", "a"),
    ],
)
def test_corner_cases(tmp_path, metric, hypothesis, reference):
    assert 0 <= compare(tmp_path, [hypothesis], [reference], metric) <= 100


def test_real_sentences(tmp_path, shared_data):
    references = gzip.decompress((shared_data / "multi30k/val.de.gz").read_bytes()).decode().splitlines()
    rng = random.Random(2)
    assert 10 < compare(tmp_path, [damage(line, rng) for line in references], references) < 99


def test_the_score_in_training_is_that_of_the_saved_predictions(trained):
    predictions, references = lines_of(trained / "eval/predictions.txt.150"), lines_of(REPO / "data/valid.tgt")
    (event,) = events(trained, "eval")
    assert 1 < event["bleu"] < 99
    assert event["bleu"] == pytest.approx(BLEU().corpus_score(predictions, [references]).score, abs=1e-9)
    assert event["chrf"] == pytest.approx(CHRF().corpus_score(predictions, [references]).score, abs=1e-9)
