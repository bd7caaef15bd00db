"""Our OpenNMT Tokenizer beside pyonmttok, by itself and as a model's tokenizer."""

import collections
import importlib
import json
import random
import subprocess
import sys

import pyonmttok
import pytest
from conftest import BINARY, REPO, lines_of
from toy import Toy

OPTIONS = {"mode": "aggressive", "joiner_annotate": True, "case_markup": True, "preserve_placeholders": True}


@pytest.fixture
def comparison(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(REPO / "benchmarks")
    script = importlib.import_module("opennmt_tokenizer")
    text = lines_of(REPO / "data/train.src")[:1000] + script.random_lines(2000, random.Random(1))
    ours = script.Ours(BINARY.resolve().with_name("opennmt_tokenize"))
    with ours.process:
        yield script, ours, script.learn_models(text, tmp_path)


def test_tokens_and_joined_text_are_those_of_pyonmttok(comparison):
    script, ours, models = comparison
    rng = random.Random(2)
    for options in [*script.each_option(models), *(script.random_options(models, rng) for _ in range(60))]:
        assert script.differences(ours, options, script.random_lines(150, rng), rng) == [], options


def test_bpe_dropout_makes_as_many_tokens_and_only_in_training(comparison):
    _, ours, models = comparison
    lines, options = lines_of(REPO / "data/train.src"), {"mode": "aggressive", "bpe_dropout": 0.2} | models[0]
    pyonmttok.set_random_seed(1)
    for training in (False, True):
        theirs = pyonmttok.Tokenizer(**options).tokenize_batch(lines, training=training)[0]
        found = ours.ask(options, lines, [], training)["tokens"]
        assert sum(map(len, found)) == pytest.approx(sum(map(len, theirs)), rel=0.01 if training else 0)


@pytest.fixture
def capitals(tmp_path):
    """A toy with capitals and full stops, and BPE."""
    toy = Toy(tmp_path)
    learner = pyonmttok.BPELearner(pyonmttok.Tokenizer(**OPTIONS), symbols=20)
    for name in ("train.en", "train.de", "valid.en", "valid.de"):
        toy.write(name, [line.capitalize() + "." for line in lines_of(toy / name)])
        learner.ingest_file(str(toy / name))
    learner.learn(str(toy / "codes"))
    (toy / "bpe.yml").write_text(json.dumps(OPTIONS | {"bpe_model_path": "codes", "bpe_dropout": 0.1}))
    return toy


def test_build_vocab_counts_its_tokens(capitals):
    (capitals / "plain.yml").write_text(json.dumps(OPTIONS | {"bpe_model_path": "codes"}))
    capitals.run("build_vocab --tokenizer_config plain.yml --save_vocab vocab train.en train.de")
    theirs = pyonmttok.Tokenizer(**OPTIONS, bpe_model_path=str(capitals / "codes"))
    lines = lines_of(capitals / "train.en") + lines_of(capitals / "train.de")
    counts = collections.Counter(token for line in lines for token in theirs(line))
    assert [counts[token] for token in lines_of(capitals / "vocab")[3:]] == sorted(counts.values(), reverse=True)


@pytest.mark.parametrize("tokenization", ["bpe.yml", "letters.yml"])
def test_a_checkpoint_and_its_export_carry_the_tokenizer(capitals, tokenization):
    capitals.write("letters.yml", ["type: CharacterTokenizer"])
    capitals.run(f"build_vocab --tokenizer_config {tokenization} --save_vocab vocab train.en train.de")
    data = f"data={{subwords: null, tokenization: {tokenization}, vocabulary: vocab}}"
    decoding = "params={maximum_decoding_length: 30, beam_width: 1}"
    capitals.train(data, decoding, "train.max_step=100", options="--with_eval")
    capitals.run("--config run/config.yml train", "train.max_step=150")
    for name in ("codes", tokenization, "vocab"):
        (capitals / name).unlink()

    ours = capitals.run("--model_dir run infer --features_file valid.en").stdout
    assert all(line[0].isupper() for line in ours.splitlines())
    assert not set(ours) & set("￭｟▁")
    capitals.run("--model_dir run export --output_dir out")
    script = [sys.executable, capitals / "out/translate.py"]
    assert subprocess.check_output(script, input=(capitals / "valid.en").read_text(), text=True) == ours
    capitals.run("import --input_dir out --output_dir again")
    assert capitals.run("--model_dir again infer --features_file valid.en").stdout == ours
