"""A tag or a setting means the same to each command, and to the exported script."""

import json
import re

import pytest
from conftest import lines_of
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
