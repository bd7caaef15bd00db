"""A tag or a setting means the same to each command, and to the exported script."""

import json
import re

import pytest
from conftest import events, lines_of
from test_real_text import by_script, write_marked_up
from toy import Toy

SMALL = [
    "model={num_layers: 1, num_units: 32, num_heads: 2, ffn_inner_dim: 32}",
    "params={maximum_decoding_length: 12, beam_width: 1, length_penalty: 0}",
    "train={max_step: 20, effective_batch_size: 256, batch_size: 256, precision: float32}",
]


@pytest.fixture(scope="module")
def multilingual(tmp_path_factory):
    toy = Toy(tmp_path_factory.mktemp("multilingual"))
    write_marked_up(toy, "train", 400, 1)
    toy.write("train.fr", [line.replace("e", "é") for line in lines_of(toy / "train.de")])
    toy.run("init train.en train.de train.en train.fr --memory 8GiB --output_dir multi")
    toy.run("--config multi/config.yml train", *SMALL, "data.placeholders=[markup, printf, braces, '__[A-Z]+__']")
    return toy


@pytest.mark.parametrize("line", ["<b>Sun</b> moon star.", "<p>Sun moon.</p><p><b>Rain</b> wind.</p>", "SUN MOON STAR"])
def test_a_typed_tag_chooses_the_language_as_a_prefix_does(multilingual, line):
    def answer(text, *settings):
        return multilingual.infer("multi/run", text, "infer.with_scores=true", *settings).stdout

    assert answer(f"<2fr> {line}") == answer(line, "infer.features_prefix=<2fr>") != answer(line)


def test_adapting_takes_the_tag_of_the_corpus_and_keeps_the_models_placeholders(multilingual):
    multilingual.run("init train.en train.fr --checkpoint_path multi/run --memory 8GiB --output_dir tuned")
    config = (multilingual / "tuned/config.yml").read_text()
    assert set(re.findall("<2..>", config)) == {"<2fr>"}
    multilingual.run("--config tuned/config.yml --checkpoint_path multi/run train", *SMALL[1:])
    assert "__NAME__" in multilingual.infer("tuned/run", "sun __NAME__").stdout


def test_an_export_has_the_settings_that_it_is_given(multilingual):
    multilingual.run(
        "--model_dir multi/run export --output_dir out", "params={beam_width: 5, maximum_decoding_length: 40}"
    )
    decoding = json.loads((multilingual / "out/translate.json").read_text())["decoding"]
    assert (decoding["beam_size"], decoding["max_decoding_length"]) == (5, 40)


def test_the_script_writes_turkish_capitals(toy):
    for name in ("train", "valid"):
        toy.write(f"{name}.de", [f"iki {line}" for line in lines_of(toy / f"{name}.de")])
    toy.train("data.target_language=tr", "infer.match_capitals=true", "train.max_step=80")
    toy.run("--model_dir run export --output_dir out")
    assert by_script(toy / "out", ["SUN MOON"])[0].startswith("İKİ ")


def test_training_reads_a_typed_tag_as_score_does(multilingual):
    pairs = [("<2fr> <b>sun</b> moon", "<b>sonné</b> mond"), ("<2de> star", "stern"), ("rain", "regen")]
    multilingual.write("typed.tsv", ["\t".join(pair) for pair in pairs])
    plain = [("<b>sun</b> moon", "<2fr>"), ("star", "<2de>"), ("rain", "<2de>")]
    expected = sum(
        multilingual.score("multi/run", source, target, f"infer.features_prefix={prefix}")
        for (source, prefix), (_, target) in zip(plain, pairs, strict=True)
    )
    assert sum(multilingual.score("multi/run", *pair) for pair in pairs) == pytest.approx(expected, abs=1e-5)
    still = ["model={dropout: 0, attention_dropout: 0, ffn_dropout: 0}", "params.learning_rate=0"]
    data = "data={train_features_file: typed.tsv, train_features_prefix: <2de>}"
    multilingual.run(
        "--model_dir typed --checkpoint_path multi/run train", data, *still, "train={single_pass: true, batch_size: 9}"
    )
    (update,) = events(multilingual / "typed", "train")
    assert update["loss"] * update["target_tokens"] == pytest.approx(expected, rel=1e-4)


def test_a_model_that_was_trained_here_is_asked_for_a_language_by_its_code(multilingual):
    def answer(*settings, status=0):
        return multilingual.infer("multi/run", "sun moon", "infer.with_scores=true", *settings, status=status)

    assert answer("data.target_language=fr").stdout == answer("infer.features_prefix=<2fr>").stdout != answer().stdout
    assert "en to de, en to fr" in answer("data.target_language=fi", status=2).stderr
    multilingual.run("--model_dir multi/run export --output_dir french", "data.target_language=fr")
    assert json.loads((multilingual / "french/translate.json").read_text())["source_prefix"] == ["<2fr>"]


@pytest.mark.parametrize(
    "decoding",
    [
        "{beam_width: 3, coverage_penalty: 10}",
        "{no_repeat_ngram_size: 1}",
        "{repetition_penalty: 9}",
        "{sampling_topp: 0.9}",
    ],
)
def test_an_option_goes_with_the_model_wherever_that_goes(toy, decoding):
    def translations(model, *settings):
        return toy.infer(model, (toy / "valid.en").read_text(), *settings).stdout

    recipe = ["train.max_step=30", "params.minimum_decoding_length=6"]
    toy.train(*recipe, "model_dir=plain")
    wanted = translations("plain", f"params={decoding}")
    assert wanted != translations("plain", f"params.beam_width={3 if 'beam' in decoding else 1}")
    toy.train(*recipe, f"params={decoding}")
    toy.run("--model_dir plain export --format checkpoint --output_dir exported", f"params={decoding}")
    toy.train("params.learning_rate=0", "model_dir=tuned", options="--checkpoint_path run")
    assert [translations(model) for model in ("run", "exported", "tuned")] == [wanted] * 3


def test_a_configuration_for_auto_config_translates_without_it(toy):
    (toy / "warm.yml").write_text("params: {decay_params: {warmup_steps: 100}}")
    toy.run("--config toy.yml warm.yml --auto_config train", "train={effective_batch_size: 64, batch_size: 64}")
    assert toy.run("--config toy.yml warm.yml infer --features_file valid.en").stdout.count("\n") == 10
    assert "warmup_steps" in toy.run("--config toy.yml warm.yml train", status=2).stderr


def test_the_configuration_in_force_repeats_a_run_with_its_seed(toy):
    toy.train("train.max_step=2", options="--seed -9007199254740993")
    toy.train()  # A resumed run keeps its seed.
    assert "warning" not in toy.run("--config run/config.yml --model_dir again train").stderr
    toy.train("model_dir=other")
    run, again, other = ((toy / name / "ckpt-4/model.safetensors").read_bytes() for name in ("run", "again", "other"))
    assert run == again != other


def test_a_paragraphs_alignments_are_its_sentences_side_by_side(toy):
    def alignment(text, kind):
        settings = f"infer={{split_sentences: true, with_alignments: {kind}}}"
        return toy.infer("run", text, settings, "params.minimum_decoding_length=2").stdout.split(" ||| ")[1].strip()

    toy.train()
    sentences = ["Sun moon star.", "Rain wind."]
    first, second = ([row.split() for row in alignment(each, "soft").split(" ; ")] for each in sentences)
    expected = [row + [0] * len(second[0]) for row in first] + [[0] * len(first[0]) + row for row in second]
    found = [[float(weight) for weight in row.split()] for row in alignment(" ".join(sentences), "soft").split(" ; ")]
    assert found == [pytest.approx([float(weight) for weight in row], abs=1e-5) for row in expected]
    assert alignment(" ".join(sentences), "hard").split() == [
        f"{row.index(max(row))}-{i}" for i, row in enumerate(found)
    ]


def test_an_export_that_is_imported_again_keeps_its_placeholders(multilingual):
    multilingual.run("--model_dir multi/run export --output_dir deployed")
    multilingual.run("import --input_dir deployed --output_dir back")
    line = "<2fr> <b>sun</b> __NAME__"
    assert multilingual.infer("back", line).stdout == multilingual.infer("multi/run", line).stdout
