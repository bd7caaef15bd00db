"""Placeholders, augmentation, paragraphs, the formats of corpora, and init for real projects."""

import csv
import html
import json
import random
import re
import runpy
import shlex
import subprocess
import sys
from itertools import compress

import pytest
from conftest import events, lines_of
from jobs import assert_same_training
from toy import WORDS, Toy, sentence_pairs, warnings_in

PLACEHOLDERS = "data.placeholders=[markup, printf, braces, urls]"
AUGMENTATION = (
    "data.augmentation={uppercase: 0.1, titlecase: 0.1, lowercase: 0.1, typos: 0.2, join: 0.2, punctuation: 0.1, "
    "numbers: 0.1, copy: 0.1}"
)
LINES = [
    '  <a href="x">sun <b>moon</b></a> %s star ',
    "{filename} rain http://a.org/b <br> wind",
    "".join(f"<i>{word}</i> " for word in [*WORDS] * 3),
    "",
    "snow tree hill",
    "<b></b>",
]


def marked_up(source, target, rng):
    sides = [source.split(), target.split()]
    for form in rng.sample(["<b>{}</b>", '<i class="x">{}</i>', "{} %s", "{{n}} {}"], rng.randint(0, 2)):
        place = rng.randrange(len(sides[0]))
        for words in sides:
            words[place] = form.format(words[place])
    return [" ".join(words) for words in sides]


def write_marked_up(toy, name, count, seed):
    rng = random.Random(seed)
    pairs = [marked_up(*pair, rng) for pair in sentence_pairs(count, seed)]
    for side, language in enumerate(["en", "de"]):
        toy.write(f"{name}.{language}", [pair[side] for pair in pairs])
    return pairs


@pytest.fixture(scope="module")
def masking(tmp_path_factory):
    toy = Toy(tmp_path_factory.mktemp("masking"))
    sources = [source for source, _ in write_marked_up(toy, "train", 3000, 1)]
    # For a letter that it has never seen, a model may write a stray tag, which only infer can prevent.
    toy.write("train.en", [line if i % 5 else f"{line[0].upper()}{line[1:]}." for i, line in enumerate(sources)])
    write_marked_up(toy, "valid", 40, 2)
    schedule = "params={learning_rate: 0.01, decay_type: WarmupHoldDecay, decay_params: {warmup_steps: 50}}"
    settings = [
        "train={max_step: 900, batch_size: 48}",
        "model={dropout: 0, attention_dropout: 0, ffn_dropout: 0, num_heads: 4}",
    ]
    settings += [schedule, "params.maximum_decoding_length=30", "eval.scorers=[bleu, tags]"]
    toy.train(PLACEHOLDERS, *settings, options="--with_eval")
    toy.run("--model_dir run export --output_dir exported")
    return toy


def placeholders_of(line):
    return sorted(re.findall(r"<[^>]*>|%s|\{\w+\}|http://[a-z./]+", line))


def is_well_nested(line):
    while (shorter := re.sub(r"<(\w+)[^>]*>[^<]*</\1>|<br>", "", line)) != line:
        line = shorter
    return "<" not in line


def assert_kept(translations):
    assert len(translations) == len(LINES)
    for line, translation in zip(LINES, translations, strict=True):
        assert placeholders_of(translation) == placeholders_of(line)
        assert is_well_nested(translation)
        assert "｟" not in translation
    assert re.fullmatch(r"  \S.*\S ", translations[0])


def by_script(folder, lines):
    command = [sys.executable, folder / "translate.py"]
    return subprocess.run(
        command, input="\n".join(lines) + "\n", capture_output=True, text=True, check=True
    ).stdout.split("\n")[:-1]


def test_a_model_puts_tags_on_the_right_words_and_its_exported_script_does_too(masking):
    sources, targets = (lines_of(masking / f"valid.{language}") for language in ("en", "de"))
    ours = masking.infer("run", "\n".join(sources)).stdout.splitlines()
    assert sum(a == b for a, b in zip(ours, targets, strict=True)) >= 30
    assert masking.events("eval")[-1]["tags"] == 100
    # CTranslate2 can't be made to write each tag, so the two may differ only where the model needed that help.
    script = runpy.run_path(masking / "exported/translate.py")["Translator"](masking / "exported")
    needs_no_help = [line.has_same_tokens(script.search([line.text], [[]])[0][0]) for line in map(script.line, sources)]
    assert sum(needs_no_help) >= 30
    assert list(compress(by_script(masking / "exported", sources), needs_no_help)) == list(
        compress(ours, needs_no_help)
    )
    assert masking.score("run", "<u>sun</u> {a} moon star", "<u>sonne</u> {a} mond stern") == masking.score(
        "run", "<b>sun</b> %d moon star", "<b>sonne</b> %d mond stern"
    )
    card = (masking / "exported/README.md").read_text()
    assert f'"bleu" {masking.events("eval")[-1]["bleu"]:.2f}' in card
    assert all(fact in card for fact in ['`"en"` to `"de"`', "beam of 1", "markup"])
    assert masking.state("run/ckpt-900")["format_version"] == 3


@pytest.mark.parametrize(
    "decoding",
    ["{}", "{beam_width: 4}", "{sampling_topk: 0, sampling_temperature: 5}", "{maximum_decoding_length: 2}"],
)
def test_any_decoding_writes_each_placeholder_once_and_well_nested(masking, decoding):
    assert_kept(masking.infer("run", "\n".join(LINES), f"params={decoding}").stdout.split("\n")[:-1])


def test_the_exported_script_keeps_placeholders_in_any_line(masking):
    assert_kept(by_script(masking / "exported", LINES))


def test_a_paragraph_is_translated_sentence_by_sentence_or_gets_a_warning(masking):
    sentences = ["Sun <b>moon</b> star.", "Rain wind %s snow!", "Tree hill sun moon."] * 4
    alone = masking.infer("run", "\n".join(sentences)).stdout.splitlines()
    text = f"sun moon star\n\n<p>{' '.join(sentences)}</p>"
    split = masking.infer("run", text, "infer.split_sentences=true")
    assert split.stdout.split("\n")[1:] == ["", f"<p>{' '.join(alone)}</p>", ""]
    assert not warnings_in(split.stderr)
    assert re.search("far longer ones: line 3. .*infer.split_sentences", masking.infer("run", text).stderr)
    best = masking.infer(
        "run", text, "infer={split_sentences: true, n_best: 2, with_scores: true}", "params.beam_width=2"
    )
    assert len(best.stdout.splitlines()) == 6


def test_a_line_in_capitals_is_translated_as_a_plain_one_here_and_by_the_script(masking):
    def in_capitals(line):
        return re.sub("(?<![</])[a-z]+", lambda word: word[0].upper(), line)

    plain, loud = "Sun <b>moon</b> star", "SUN <b>MOON</b> STAR"
    assert masking.infer("run", loud, "infer.match_capitals=true").stdout == in_capitals(
        masking.infer("run", plain).stdout
    )
    masking.run("--model_dir run export --output_dir capitals", "infer={match_capitals: true, split_sentences: true}")
    first, second = by_script(masking / "capitals", [plain, loud])
    assert second == in_capitals(first) != first
    parts = ["Sun moon star.", "Rain <b>wind</b> snow."]
    assert by_script(masking / "capitals", [" ".join(parts)]) == [
        " ".join(masking.infer("run", "\n".join(parts)).stdout.splitlines())
    ]


def test_a_trained_model_gets_placeholders_through_update_vocab(toy):
    toy.train()
    write_marked_up(toy, "train", 200, 3)
    start = "--config toy.yml --model_dir tuned --checkpoint_path"
    assert "update_vocab" in toy.run(f"{start} run train", PLACEHOLDERS, status=2).stderr
    assert "lacks the tokens of data.placeholders" in toy.infer("run", "sun", PLACEHOLDERS).stderr
    toy.run(f"{start} run update_vocab --output_dir start", PLACEHOLDERS)
    assert "never trained on one like it" in toy.infer("start", "<b>sun</b>").stderr
    toy.run(f"{start} start train")
    assert_kept(toy.infer("tuned", "\n".join(LINES)).stdout.split("\n")[:-1])


def test_with_augmentation_a_run_resumes_splits_and_shares_as_any_other(toy):
    write_marked_up(toy, "train", 400, 1)
    recipe = [PLACEHOLDERS, "data.train_features_prefix=<bt>", "train={batch_type: tokens, batch_size: 600}"]
    recipe += ["train={effective_batch_size: 600, max_step: 12, save_summary_steps: 1}"]
    toy.train(*recipe, "model_dir=plain")
    recipe += [AUGMENTATION, "data.subwords.sampling={alpha: 0.1}"]
    toy.train(*recipe)
    toy.train(*recipe, "model_dir=resumed", "train.max_step=5")
    toy.train(*recipe, "model_dir=resumed")
    toy.train(*recipe, "model_dir=split", "train={batch_size: 0, memory_limit: 1400KiB}")
    toy.train(*recipe, "model_dir=shared", options="--num_workers 2")
    assert (toy / "resumed/ckpt-12/model.safetensors").read_bytes() == (
        toy / "run/ckpt-12/model.safetensors"
    ).read_bytes()
    for other in ("split", "shared"):
        assert_same_training(toy / other, toy / "run")
    assert events(toy / "split", "train")[0]["micro_batches"] > 1
    assert not events(toy / "split", "oom")
    assert toy.events("train")[0]["pairs"] < 0.8 * events(toy / "plain", "train")[0]["pairs"]


def write_csv(path, pairs, above=(), encoding="utf-8-sig", **dialect):
    with path.open("w", newline="", encoding=encoding) as file:
        rows = [(source.replace(" ", "\n", 1), target) for source, target in pairs]
        csv.writer(file, **dialect).writerows([*above, *rows[:5], ("", ""), *rows[5:], ("", "")])


def write_xliff(path, pairs, start, unit, end):
    units = (unit.format("<source>{}</source><target>{}</target>".format(*map(html.escape, pair))) for pair in pairs)
    path.write_text(start + "\n".join(units) + end)


FORMATS = {
    "plain.csv": write_csv,
    "excel.csv": lambda path, pairs: write_csv(
        path, pairs, [("Q3 texts", ""), ("", ""), ("Englisch", "Deutsch")], delimiter=";"
    ),
    "quoted.csv": lambda path, pairs: write_csv(path, pairs, [("source", "target")], "utf-16", quoting=csv.QUOTE_ALL),
    "hub.jsonl": lambda path, pairs: path.write_text(
        "".join(json.dumps({"translation": {"de": target, "en": source}}) + "\n" for source, target in pairs)
    ),
    "first.xlf": lambda path, pairs: write_xliff(
        path,
        pairs,
        '<xliff><file source-language="en" target-language="de"><body>',
        "<trans-unit>{}</trans-unit>",
        "</body></file></xliff>",
    ),
    "second.xliff": lambda path, pairs: write_xliff(
        path, pairs, '<xliff srcLang="en" trgLang="de"><file>', "<unit><segment>{}</segment></unit>", "</file></xliff>"
    ),
}


def test_each_format_gives_the_run_of_the_two_plain_files(toy):
    pairs = [
        (f'{source}, "so"; <{i % 7}', f"{target} & ä,") for i, (source, target) in enumerate(sentence_pairs(100, 4))
    ]
    for side, language in enumerate(["en", "de"]):
        toy.write(f"train.{language}", [pair[side] for pair in pairs])
    toy.train("data={eval_features_file: train.en, eval_labels_file: train.de}", options="--with_eval")
    for name, write in FORMATS.items():
        write(toy / name, pairs)
        files = [f"data.{use}_{side}_file={name}" for use in ("train", "eval") for side in ("features", "labels")]
        toy.train(
            *files, f"model_dir=run-{name}", "data={source_language: en, target_language: de}", options="--with_eval"
        )
        assert (toy / f"run-{name}/ckpt-4/model.safetensors").read_bytes() == (
            toy / "run/ckpt-4/model.safetensors"
        ).read_bytes(), name
        assert events(toy / f"run-{name}", "eval") == toy.events("eval"), name


@pytest.mark.parametrize(
    ("name", "content", "command"),
    [
        ("a.xlsx", b"PK\x03\x04" * 9, "soffice --headless"),
        ("a.parquet", b"PAR1\x15" * 9, "python3 -c"),
    ],
)
def test_a_format_that_is_not_read_gets_the_command_that_converts_it(toy, name, content, command):
    (toy / name).write_bytes(content)
    assert re.search(f"^ *{command}.*{name}", toy.run(f"init {name}", status=2).stderr, re.MULTILINE)


def init_and_train(toy, words):
    result = toy.run(f"init {words}")
    short = "train.max_step=3", "params.maximum_decoding_length=6"
    return result.stderr, toy.run(" ".join(shlex.split(result.stdout)[1:]), *short).stderr


def test_init_finds_the_placeholders_and_takes_several_corpora_and_given_sets(toy):
    pairs = write_marked_up(toy, "a", 300, 5)
    write_csv(toy / "b.csv", more := sentence_pairs(200, 6), [("en", "de")])
    log, _ = init_and_train(toy, "a.en a.de b.csv --validation valid.en valid.de --test train.en train.de")
    held = lines_of(toy / "train.de") + lines_of(toy / "valid.de")
    words = {target: " ".join(re.sub(r"<[^>]*>|%s|\{n\}", "", target).split()) for _, target in pairs + more}
    held = {" ".join(re.sub(r"<[^>]*>|%s|\{n\}", "", line).split()) for line in held}
    assert lines_of(toy / "en-de/train.de") == [target for _, target in pairs + more if words[target] not in held]
    assert lines_of(toy / "en-de/valid.en") == lines_of(toy / "valid.en")
    assert lines_of(toy / "en-de/test.de") == lines_of(toy / "train.de")
    assert "placeholders: [markup, printf, braces] " in (toy / "en-de/config.yml").read_text()
    assert "the sources look lowercased" in log
    assert "Argos Translate, but that won't keep its placeholders" in log
    assert placeholders_of(toy.infer("en-de/run", "<b>sun</b> {x}").stdout) == ["</b>", "<b>", "{x}"]
    toy.run("--model_dir en-de/run export --format argos --output_dir argos")


def test_init_sets_up_one_model_for_several_languages(toy):
    write_csv(
        toy / "other.csv", [(f"{source} .", target[::-1]) for source, target in sentence_pairs(130, 7)], [("en", "fr")]
    )
    log, training = init_and_train(toy, "train.en train.de other.csv")
    assert "won't suit Argos Translate" in log
    assert "tokenized" in log
    sizes = [len(set(lines_of(toy / f"en-multi/train.en-{language}.en"))) for language in ("de", "fr")]
    assert f"for {100 * sizes[1] ** 0.2 / sum(size**0.2 for size in sizes):.1f}% of training" in training
    scores = events(toy / "en-multi/run", "eval")
    assert [event["set"] for event in scores] == ["en-de", "en-fr"]
    judged = toy.state("en-multi/run/ckpt-3")["training"]["evaluations"][-1]["metrics"]["loss"]
    assert judged == pytest.approx((scores[0]["loss"] + scores[1]["loss"]) / 2)
    assert toy.state("en-multi/run/ckpt-3")["format_version"] == 3
    assert not [line for line in warnings_in(toy.infer("en-multi/run", "<2fr> sun").stderr) if "prefix" in line]
    assert (
        "goes from de to en, but no training"
        in toy.run("init train.en train.de --validation valid.de valid.en", status=2).stderr
    )
