"""Every score against the sacrebleu package."""

import gzip
import json
import random
from pathlib import Path

import ipadic
import MeCab
import pytest
from conftest import REPO, events, lines_of, run
from sacrebleu.metrics import BLEU, CHRF, TER
from sacrebleu.significance import PairedTest

AWKWARD = [
    "It costs $1,000.50, i.e. 3-4% more...", "1.,2 ,.3 a.,b 5.-6 2020.", "&quot;a&quot; &amp;lt; b &gt; <skipped>c",
    "l'été — «naïve» „Größe“ 10⁶ m² ½ €5", "no\u00a0break\u202fthin\u2028line\u3000wide\u200bzero\x1cfs\x85nel",
    "我喜欢猫。他说：“好的！”𠀋 2020年…", "日本語のテキスト、カタカナ。", "İSTANBUL ΟΔΟΣ ẞ ǅ",
    "(a) [b] {c} d/e f\\g h_i ~`^|",
    "tab\there\rcr \0nul", "😀👍🏽 e\u0301", "", " ", ".", "-", "a", "trailing  ", "  leading", "!hi", "hi!", "٣.٤ ४,५",
]  # fmt: skip
SENTENCES = {
    "Latin": [
        "The train to Köln leaves at 10:45, doesn't it?",
        "We bought 3.5 kg of apples.",
        "No, she stayed at home.",
    ],
    "Chinese": ["我们明天早上八点在火车站见面。", "他说：“这本书有300页，很有意思！”", "今天的天气比昨天好得多。"],
    "Japanese": [
        "明日の朝、八時に駅で会いましょう。",
        "このコンピューターは2020年に買いました。",
        "「ありがとう」と彼女は言った。",
    ],
}
VARIANTS = [("bleu", name) for name in ["13a", "intl", "zh", "char", "none"]] + [
    ("chrf", "13a"),
    ("chrf++", "13a"),
    ("ter", "13a"),
]


def save(folder, name, texts):
    for i, lines in enumerate(texts):
        (folder / f"{name}{i}").write_bytes("".join(line + "\n" for line in lines).encode())
    return [folder / f"{name}{i}" for i in range(len(texts))]


def score(folder, systems, references, *options):
    files = ["--predictions_file", *save(folder, "system", systems), "--labels_file", *save(folder, "ref", references)]
    return run("bleu", *files, *options)


def compare(folder, hypotheses, references, metric="bleu", tokenize="13a", lowercase=False, more=()):
    options = ["--metric", metric, "--tokenize", tokenize, *["--lowercase"] * lowercase]
    ours = json.loads(score(folder, [hypotheses], [references, *more], *options).stdout)
    if metric == "bleu":
        scorer = BLEU(tokenize=tokenize, lowercase=lowercase, force=True)
    elif metric == "ter":
        scorer = TER()
    else:
        scorer = CHRF(word_order=2 * (metric == "chrf++"), lowercase=lowercase)
    assert ours["score"] == pytest.approx(scorer.corpus_score(hypotheses, [references, *more]).score, abs=1e-9)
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


@pytest.mark.parametrize(("length", "words"), [(0, 3), (6, 3), (20, 8), (70, 30), (130, 200)])
def test_ter_of_shuffled_runs_of_words(tmp_path, length, words):
    rng = random.Random(length)
    references = [rng.choices(range(words), k=rng.randint(0, length)) for _ in range(300 // (length + 1) + 4)]
    runs = [[line[i : i + rng.randint(1, 5)] for i in range(0, len(line), 4)] for line in references]
    hypotheses = [[word for run in rng.sample(line, len(line)) for word in run] for line in runs]
    hypotheses[0] = [1]
    texts = [[" ".join(map(str, line)) for line in lines] for lines in (hypotheses, references, references[::-1])]
    assert compare(tmp_path, *texts[:2], "ter", more=texts[2:]) > 0


def test_mecab(tmp_path, monkeypatch):
    (library,) = (Path(MeCab.__file__).parents[1] / "mecab_python3.libs").glob("libmecab*")
    (tmp_path / "libmecab.so.2").symlink_to(library)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("MECABRC", str(tmp_path / "mecabrc"))
    references = SENTENCES["Japanese"] * 10 + AWKWARD
    files = save(tmp_path, "same", [references]) * 2
    options = ["--predictions_file", files[0], "--labels_file", files[1], "--tokenize", "ja-mecab"]
    assert "apt install" in run("bleu", *options, status=2).stderr
    (tmp_path / "mecabrc").write_text(f"dicdir = {ipadic.DICDIR}\n")
    rng = random.Random(1)
    assert 10 < compare(tmp_path, [damage(line, rng) for line in references], references, tokenize="ja-mecab") < 99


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


@pytest.mark.parametrize("script", SENTENCES)
@pytest.mark.parametrize(("metric", "tokenize"), VARIANTS)
def test_several_references(tmp_path, metric, tokenize, script):
    rng = random.Random(3)
    lines = [" ".join(rng.choices(SENTENCES[script], k=rng.randint(1, 6))) for _ in range(100)]
    hypotheses, first, *more = ([damage(line, rng) for line in lines] for _ in range(4))
    more[0][5] = ""
    assert 1 < compare(tmp_path, hypotheses, first, metric, tokenize, more=more) < 99


@pytest.mark.parametrize(
    ("script", "tokenize", "warns"),
    [("Latin", "13a", False), ("Chinese", "13a", True), ("Chinese", "zh", False), ("Japanese", "intl", True)],
)
def test_unspaced_references_get_a_warning(tmp_path, script, tokenize, warns):
    log = score(tmp_path, [SENTENCES[script]], [SENTENCES[script]], "--tokenize", tokenize).stderr
    assert ("no spaces" in log) == warns


@pytest.mark.parametrize(
    "split",
    [
        lambda word: "▁" + " ".join(word).replace("ö", "<0xC3> <0xB6>"),
        lambda word: "￭ ".join(word[:2]) + "".join(" ￭" + letter for letter in word[2:]),
        "@@ ".join,
    ],
)
def test_pieces_are_joined_on_both_sides(tmp_path, split):
    rng = random.Random(4)
    references = SENTENCES["Latin"] * 20
    hypotheses = [damage(line, rng) for line in references]
    pieces = [[" ".join(map(split, line.split())) for line in lines] for lines in (hypotheses, references)]
    for system in (pieces[0], hypotheses):
        result = score(tmp_path, [system], pieces[1:])
        assert json.loads(result.stdout)["score"] == pytest.approx(BLEU().corpus_score(hypotheses, [references]).score)
        assert "joined" in result.stderr


def test_the_paired_bootstrap_agrees_with_sacrebleus(tmp_path):
    rng = random.Random(5)
    references = lines_of(REPO / "data/valid.tgt")
    base, equal = ([damage(line, rng) for line in references] for _ in range(2))
    systems = [base, equal, [damage(line, rng) for line in base]]
    ours = list(map(json.loads, score(tmp_path, [*systems, base], [references]).stdout.splitlines()))
    theirs = PairedTest(list(zip("abc", systems, strict=True)), {"BLEU": BLEU(references=[references])}, None, "bs")()[
        1
    ]["BLEU"]
    for our, their in zip(ours, theirs, strict=False):
        assert our["score"] == pytest.approx(their.score)
        assert our["mean"] == pytest.approx(their.mean, abs=0.3)
        assert our["ci"] == pytest.approx(their.ci, rel=0.15)
        assert our.get("p_value") == pytest.approx(their.p_value, abs=0.05)
    assert ours[2]["p_value"] < 0.01
    assert ours[3]["p_value"] == 1
