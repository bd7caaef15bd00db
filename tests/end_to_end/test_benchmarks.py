"""Runs the benchmarks on toy models and a few lines of text, so that a change to the product can't break one unseen."""

import gzip
import json
import re
import subprocess
import sys

import pytest
from conftest import REPO
from published import write_random_model

FOLDER = REPO / "benchmarks"
SHRINK = """
import sys, workloads
for shape in workloads.MODELS.values():
    shape.update(num_layers=1, num_units=16, num_heads=2, ffn_inner_dim=16)
workloads.vocabulary_size = lambda name: 500
script = __import__(sys.argv.pop(1))
"""
TOY = {
    "model": {"num_layers": 1, "num_units": 16, "num_heads": 2, "ffn_inner_dim": 16},
    "params": {"maximum_decoding_length": 8},
    "train": {"max_step": 3},
}
NUMBER = r"[\d,]+(\.\d+)?"


def benchmark(script, *arguments, changes=""):
    command = [sys.executable, "-B", "-c", f"{SHRINK}{changes}\nscript.main()", script, *map(str, arguments)]
    result = subprocess.run(command, cwd=FOLDER, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def has_row(output, start, numbers):
    return re.search(rf"^\| {re.escape(start)}( \| {NUMBER}){{{numbers}}} \|", output, re.MULTILINE)


@pytest.fixture(scope="module")
def data(shared_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for file in [
        file for name in ("multi30k", "libreoffice-help", "ntrex") for file in shared_data.glob(f"{name}/*.gz")
    ]:
        lines = gzip.decompress(file.read_bytes()).splitlines(keepends=True)
        (folder / file.parent.name).mkdir(exist_ok=True)
        kept = lines[: 300 if file.name.startswith("train") else 20]
        (folder / file.parent.name / file.name).write_bytes(gzip.compress(b"".join(kept)))
    return folder


def test_speed(data, tmp_path):
    options = ["--workloads", "small", "--rounds", 1, "--plot", tmp_path / "speed.svg", "--peers"]
    output = benchmark("speed", data, tmp_path, *options, changes="script.WORKLOADS['small'] = 'multi30k', 200, 1, 2")
    assert has_row(output, "nmt-train, bfloat16", 3)
    assert has_row(output, "Matrix-only limit", 2)
    assert "lacks OpenNMT-py, Eole, Marian, OpenNMT-tf" in output
    assert "Matrix-only limit" in (tmp_path / "speed.svg").read_text()


def test_layers_and_scaling(data):
    assert has_row(benchmark("layers", "speed", data / "multi30k", "--rounds", 1), "Bucket bias", 2)
    assert "Over one worker: two " in benchmark("scaling", data / "multi30k", "--rounds", 1)


def test_corpus_size():
    changes = "script.STEPS = 2; script.TRAIN['batch_size'] = 500"
    assert "| 5,000 | " in benchmark("corpus_size", 5000, changes=changes)


def test_memory_search(data):
    changes = "script.CASES = [('tiny', 40, False)]; script.UPDATE_TOKENS = 104"
    assert has_row(benchmark("memory", "search", data / "multi30k", changes=changes), "tiny", 8)


def test_recipes(data, tmp_path):
    changes = "script.VARIANTS['toy'] = ['model={num_layers: 1, num_units: 16}', 'train.effective_batch_size=50']"
    variants = ["toy+rotary", "toy+both-directions-first"]
    output = benchmark("recipes", "multi30k", data, tmp_path, *variants, "--tokens", 8000, changes=changes)
    assert all(has_row(output, variant, 5) for variant in variants)


def test_real_text_and_what_follows_from_its_model(data, tmp_path):
    toy = [f"{section}={json.dumps(settings)}" for section, settings in TOY.items()]
    changes = f"train = script.train; script.train = lambda *arguments: train(*arguments, *{toy})"
    assert "translate.py: " in benchmark("real_text", "tags", data, tmp_path, changes=changes)

    changes = f"nmt = script.nmt; script.nmt = lambda *arguments: nmt('--set', *{toy}, *arguments)"
    assert re.search(r"student: BLEU [\d.]+, \d+ sent", benchmark("student", tmp_path / "tags", changes=changes))
    assert has_row(benchmark("exports", data / "multi30k", tmp_path / "tags/run"), "`ctranslate2_int8`", 1)


def test_decoding_without_its_peers(data, tmp_path):
    changes = "script.prepare_peers = lambda *arguments: {}"
    assert "| 1.00 |" in benchmark("decoding", data / "multi30k", tmp_path, "--rounds", 1, changes=changes)


def test_fine_tuning(data, toy):
    toy.train()
    toy.run("--model_dir run export --output_dir general")
    output = benchmark("fine_tuning", data / "multi30k", toy / "general", changes="script.SEGMENTS = 30")
    assert re.search(rf"^\| mixed \| {NUMBER} \| {NUMBER} to {NUMBER} ", output, re.MULTILINE)


def test_the_table_of_large_models():
    changes = "script.SHAPES = {'OPUS-MT': script.SHAPES['OPUS-MT']}"
    assert "| OPUS-MT |" + " exact |" * 6 in benchmark("large_models", "table", changes=changes).replace(
        "Exact", "exact"
    )


def test_a_published_models_quality(data, tmp_path):
    own = f"['import', '--input_dir', '{write_random_model('t5', tmp_path)}', *words[3:]]"
    changes = f"nmt = script.nmt; script.nmt = lambda *words: nmt(*({own} if '--hub' in words else words))"
    assert re.search(rf"News bleu {NUMBER} to {NUMBER} loss", benchmark("published", "quality", data, changes=changes))


def test_cleaning(data, trained):
    corpus = [data, "--corpora", "multi30k"]
    assert has_row(benchmark("cleaning", "noise", *corpus), "multi30k", 7)
    assert has_row(benchmark("cleaning", "memory", *corpus, "--model", trained), "multi30k | the model", 4)
    assert has_row(benchmark("cleaning", "speed", *corpus, "--pairs", 500), "multi30k", 4)
