"""A glossary and a translation memory, with models that have learnt hints and matches and with those that haven't."""

import html
import json
import random
import shutil
from pathlib import Path

import pytest
from conftest import events, lines_of
from jobs import assert_same_training
from toy import QUICK, WORDS, warnings_in

LEARNS = "data.augmentation={terms: 0.5, matches: 0.7}"
GLOSSARY = ["moon,luna", "hill tree,bergwald"]
SOURCES = ["sun moon star rain", "wind <b>moon</b> snow moon", "rain hill tree sun", "star snow wind"]


def infer(toy, lines, options="", *settings, model="run", status=0):
    words = f"--model_dir {model} infer --features_file - {options}"
    return toy.run(words, *settings, input="".join(line + "\n" for line in lines), status=status)


@pytest.fixture(scope="module")
def plain(fluent):
    """It has seen neither hints nor matches, nor the glossary's words."""
    fluent.write("terms.csv", GLOSSARY)
    return fluent


@pytest.mark.parametrize(
    "search", ["beam_width: 4", "beam_width: 1", "beam_width: 1, sampling_topk: 3", "no_repeat_ngram_size: 6"]
)
def test_the_search_alone_writes_each_term_as_often_as_the_source_has_it(plain, search):
    settings = [f"params={{{search}}}"]
    result = infer(plain, SOURCES, "--glossary terms.csv", *settings)
    lines = result.stdout.splitlines()
    assert [(line.count("luna"), line.count("bergwald")) for line in lines] == [(1, 0), (2, 0), (0, 1), (0, 0)]
    assert (lines[1].count("<b>"), lines[1].count("</b>")) == (1, 1)
    assert lines[3] == infer(plain, SOURCES, "", *settings).stdout.splitlines()[3]
    assert not warnings_in(result.stderr)
    alone = infer(plain, SOURCES, "--glossary terms.csv", *settings, "infer={batch_size: 1, batch_type: examples}")
    assert alone.stdout == result.stdout


def test_each_of_the_n_best_has_the_term_and_alignments_are_with_the_users_words(plain):
    settings = ["infer={n_best: 3, with_alignments: soft}"]
    rows = [
        infer(plain, SOURCES[:1], options, *settings).stdout.splitlines() for options in ("--glossary terms.csv", "")
    ]
    assert [row.count("luna") for row in rows[0]] == [1, 1, 1]
    columns = {len(row.split(" ||| ")[1].split(" ; ")[0].split()) for row in rows[0] + rows[1]}
    assert len(columns) == 1


def test_a_term_is_text_in_a_line_with_markup(plain):
    plain.write("signs.csv", ["moon,Luna & Co"])
    lines = infer(plain, ["sun moon star", "<b>sun</b> moon star"], "--glossary signs.csv").stdout.splitlines()
    assert [(line.count("Luna & Co"), line.count("Luna &amp; Co")) for line in lines] == [(1, 0), (0, 1)]


def test_a_model_that_would_copy_a_hints_marks_does_not(toy):
    toy.write("train.de", [f"｟=｠ {line}" for line in lines_of(toy / "train.de")])
    toy.train(*QUICK, "data.augmentation={terms: 0.1}", "train.max_step=250")
    toy.write("terms.csv", ["moon,mond"])
    hinted, plain = infer(toy, ["sun moon star", "sun rain star"], "--glossary terms.csv").stdout.splitlines()
    assert "｟=｠" in plain
    assert "｟=｠" not in hinted
    assert "mond" in hinted


def test_a_term_that_a_model_of_whole_words_lacks_is_named(toy):
    toy.write("words", ["<blank>", "<s>", "</s>", *WORDS, *WORDS.values()])
    toy.train("data={subwords: null, source_vocabulary: words, target_vocabulary: words}")
    toy.write("terms.csv", ["moon,luna", "sun,baum berg"])
    result = infer(toy, ["star moon", "rain sun"], "--glossary terms.csv")
    assert "baum berg" in result.stdout.splitlines()[1]
    assert "translation of moon could not be placed in line 1." in result.stderr
    assert "are for raw text" in toy.train(
        "data={subwords: null, source_vocabulary: words, target_vocabulary: words}", LEARNS, status=2
    )


def test_an_exact_match_is_returned_as_it_is_for_a_line_or_a_sentence(plain):
    plain.write("memory.tsv", ["Sun <i>moon</i>.\tEin <i>Mond</i>, Ω!", "Rain. Wind.\tWetter."])
    lines = ["Sun <b>moon</b>.", "Rain. Wind.", "Sun moon. Sun moon.", "star snow wind"]
    result = infer(plain, lines, "--translation_memory memory.tsv --glossary terms.csv", "infer.split_sentences=true")
    assert result.stdout.splitlines() == [
        "Ein <b>Mond</b>, Ω!",
        "Wetter.",
        "Ein Mond, Ω! Ein Mond, Ω!",
        "stern schnee luft",
    ]
    assert "only exact matches are used" in result.stderr
    assert "the memory and the glossary disagree in lines 1, 3." in result.stderr


def test_evaluation_takes_no_match_from_its_own_set_and_says_what_it_used(plain):
    plain.write("set.tsv", ["sun moon star rain\tganz andere worte hier", "snow wind tree hill\tschnee luft baum berg"])
    words = "--model_dir run eval --features_file set.tsv"
    alone = json.loads(plain.run(words).stdout)
    result = plain.run(f"{words} --translation_memory set.tsv")
    assert json.loads(result.stdout)["bleu"] == alone["bleu"] < 90
    assert json.loads(result.stdout)["bleu_signature"] == alone["bleu_signature"] + "|memory:yes"
    assert "2 more are held-out text" in result.stderr
    assert json.loads(plain.run(f"{words} --glossary terms.csv").stdout)["terms"] == 100


@pytest.mark.parametrize("option", ["--glossary", "--translation_memory"])
def test_neither_file_can_be_overwritten_or_be_missing(plain, option):
    infer(plain, SOURCES, f"{option} terms.csv --predictions_file terms.csv", status=2)
    assert lines_of(plain / "terms.csv") == GLOSSARY
    assert "absent.csv" in infer(plain, SOURCES, f"{option} absent.csv", status=2).stderr


def family_of_lines(rng):
    """Their translations end in a word that only a match can tell."""
    words, secret = rng.choices(list(WORDS), k=8), rng.choice(["eins", "zwei", "drei", "vier"])
    for _ in range(3):
        own = list(words)
        own[rng.randrange(len(own))] = rng.choice(list(WORDS))
        yield " ".join(own), " ".join([secret, *(WORDS[word] for word in own)])


def test_a_model_learns_to_take_words_from_a_close_match(toy):
    rng = random.Random(1)
    families = [list(family_of_lines(rng)) for _ in range(1500)]
    toy.write("train.tsv", ["\t".join(pair) for family in families[40:] for pair in family])
    toy.write("memory.tsv", ["\t".join(family[0]) for family in families[:40]])
    toy.train(*QUICK, LEARNS, "data={train_features_file: train.tsv, train_labels_file: train.tsv}")
    new = [family[1] for family in families[:40] if family[1] != family[0]]

    def right(options):
        translations = infer(toy, [source for source, _ in new], options).stdout.splitlines()
        return sum(ours.split()[0] == target.split()[0] for ours, (_, target) in zip(translations, new, strict=True))

    assert right("--translation_memory memory.tsv") >= 0.9 * len(new)
    assert right("") <= 0.6 * len(new)

    # A match that happens to be the very translation is what a model would write if it ignored the changed word.
    toy.write("copies.tsv", [f"{source} hill\t{target}" for source, target in new])
    sources = [source for source, _ in new]
    rows = infer(toy, sources, "--translation_memory copies.tsv", "infer.output_format=jsonl").stdout.splitlines()
    dropped = 0
    for row, alone in zip(map(json.loads, rows), infer(toy, sources, "").stdout.splitlines(), strict=True):
        dropped += row["match"] is None
        assert (
            row["translation"] == alone if row["match"] is None else row["translation"] != row["match"]["translation"]
        )
    assert dropped > len(new) / 2


def test_training_with_both_keeps_its_promises_and_stores_neither_file(toy):
    toy.write("terms.csv", ["moon,geheimwort", "sun,Ω<script>"])
    toy.write("memory.tsv", ["wind wind wind wind\tvertraulich"])
    settings = [LEARNS, "infer={glossary: terms.csv, translation_memory: memory.tsv}", "eval.scorers=[bleu, terms]"]
    settings += ["train={batch_type: tokens, effective_batch_size: 300, max_step: 6, save_summary_steps: 1}"]
    toy.train(*settings, "train.batch_size=300", "params.maximum_decoding_length=4", options="--with_eval")
    shutil.move(toy / "run", toy / "whole")
    toy.train(*settings, "train={batch_size: 90, max_step: 3}")
    toy.train(*settings, "train.batch_size=130")
    assert_same_training(toy / "run", toy / "whole")
    toy.train(*settings, "train.batch_size=300", "model_dir=shared", options="--num_workers 2")
    assert_same_training(toy / "shared", toy / "whole")

    assert events(toy / "whole", "eval")[-1]["terms"] < 100
    report = (toy / "whole/report.html").read_text()
    assert "The terms that are missed most" in report
    assert "Ω<script>" in html.unescape(report)
    assert "<script>" not in report
    toy.run("--model_dir whole export --output_dir exported")
    for file in [*(toy / "whole/ckpt-6").iterdir(), *filter(Path.is_file, (toy / "exported").rglob("*"))]:
        assert b"geheimwort" not in file.read_bytes()
        assert b"vertraulich" not in file.read_bytes()
    card = (toy / "exported/README.md").read_text()
    assert "An exported script takes neither" in card
    assert "had the help of a client's files" in card


def test_init_teaches_hints_and_where_lines_repeat_matches(toy):
    rng = random.Random(2)
    words = ["".join(rng.choices("abcdefgh", k=5)) for _ in range(300)]
    lines = [" ".join(rng.choices(words, k=8)) for _ in range(400)]
    toy.write("varied.tsv", [f"{line}\t{line[::-1]}" for line in lines])
    toy.write("alike.tsv", [f"{line} {end}\t{end} {line[::-1]}" for line in lines for end in ("ja", "nein")])
    toy.write("terms.csv", GLOSSARY)
    for name, options in [("varied", ""), ("alike", "--glossary terms.csv")]:
        toy.run(f"init {name}.tsv --no_cleaning --output_dir {name} {options}")
    varied, alike = ((toy / name / "config.yml").read_text() for name in ("varied", "alike"))
    assert "terms: 0.15" in varied
    assert "matches:" not in varied
    assert all(text in alike for text in ("terms: 0.15", "matches: 0.4", '"../terms.csv"', "chrf, terms]"))
    toy.run("init varied.tsv --output_dir other --glossary toy.yml", status=2)
    assert not (toy / "other").exists()
