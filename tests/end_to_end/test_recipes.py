"""The commands of docs/recipes.md, word for word, at toy size."""

import gzip
import json
import re
import shlex
import shutil

import pytest
from conftest import REPO, events, lines_of
from jobs import assert_same_training
from toy import CONFIG, sentence_pairs

SHORT = ["train.max_step=30", "params.maximum_decoding_length=8", "eval.steps=100", "model.num_units=32"]


def test_the_commands_of_the_page_run(toy):
    (toy / "configs").symlink_to(REPO / "configs")
    toy.write("monolingual.de", [target for _, target in sentence_pairs(50, 3)])
    toy.write("new.en", ["sun moon star"])
    commands = re.findall(r"(?m)^nmt-train (.*)$", (REPO / "docs/recipes.md").read_text())
    logs = [
        toy.run(command, *(SHORT if "train" in shlex.split(command) else []))
        for command in ["init train.en train.de", "--config en-de/config.yml train --with_eval", *commands]
    ]
    assert len(lines_of(toy / "synthetic.en")) == 50
    assert "for 50.0% of training" in logs[5].stderr
    assert json.loads((toy / "en-de/with-back-translation/ckpt-30/usage.json").read_text())["source_prefixes"] == [
        "",
        "<bt>",
    ]
    assert "4 + 2 layers" in logs[7].stderr
    assert json.loads((toy / "fast/translate.json").read_text())["decoding"]["beam_size"] == 1
    assert logs[-1].stderr.count("Using '") == 2


@pytest.mark.parametrize("name", ["long", "quicker"])
def test_the_long_multi30k_run_goes_from_both_directions_to_one(toy, name):
    (toy / "configs").symlink_to(REPO / "configs")
    (toy / "multi30k").mkdir()
    for ours, theirs in [("train", "train"), ("valid", "val")]:
        for side in ("en", "de"):
            text = (toy / f"{ours}.{side}").read_bytes()
            (toy / f"multi30k/{theirs}.lc.norm.tok.{side}.gz").write_bytes(gzip.compress(text))
    first, second = re.findall(r"(?m)^nmt-train (.*multi30k-long.*)$", (REPO / "docs/benchmarks.md").read_text())
    if name == "quicker":
        first, second = (each.replace("long.yml", "long.yml configs/multi30k-quicker.yml") for each in (first, second))
    small = [*SHORT[1:], "data.subwords.vocab_size=400", "train.effective_batch_size=64"]
    assert "800 pairs" in toy.run(first, *small, "train.max_step=3").stderr
    assert "400 pairs" in toy.run(second, *small, "train.max_step=6").stderr
    assert [event["step"] for event in events(toy / f"runs/multi30k-{name}", "train")] == [3, 6]


def test_a_run_with_the_consistency_loss_keeps_the_promises(toy):
    recipe = ["train={max_step: 8, effective_batch_size: 16, save_summary_steps: 1}"]
    toy.train(*recipe, "model_dir=plain")
    recipe += ["params.consistency_weight=5"]
    toy.train(*recipe)
    toy.train(*recipe, "model_dir=resumed", "train.max_step=3")
    toy.train(*recipe, "model_dir=resumed")
    toy.train(*recipe, "model_dir=split", "train={batch_size: 5, recompute: true}")
    toy.train(*recipe, "model_dir=shared", options="--num_workers 2")
    assert len({(toy / name / "ckpt-8/model.safetensors").read_bytes() for name in ("run", "resumed")}) == 1
    for other in ("split", "shared"):
        assert_same_training(toy / other, toy / "run")
    assert events(toy / "plain", "train")[0]["gradient_norm"] != toy.events("train")[0]["gradient_norm"]
    without = "model={dropout: 0, attention_dropout: 0, ffn_dropout: 0}"
    assert "Set model.dropout" in toy.train(*recipe, without, "model_dir=none", status=2)


def test_a_run_from_counts_with_a_sampled_softmax_keeps_the_promises(toy):
    recipe = ["train={max_step: 10, effective_batch_size: 16, save_summary_steps: 1}", "model.initialization=counts"]
    toy.train(*recipe, "model_dir=plain")
    recipe += ["params.sampled_softmax=20"]
    assert "from the counts of 400 pairs" in toy.train(*recipe)
    toy.train(*recipe, "model_dir=split", "train={batch_size: 5, recompute: true}")
    toy.train(*recipe, "model_dir=shared", options="--num_workers 2")
    for other in ("split", "shared"):
        assert_same_training(toy / other, toy / "run")
    toy.train(*recipe, "model_dir=resumed", "train={save_checkpoints_steps: 4, keep_checkpoint_max: 3}")
    for later in (8, 10):
        shutil.rmtree(toy / f"resumed/ckpt-{later}")
    assert "from the counts" not in toy.train(*recipe, "model_dir=resumed")
    assert len({(toy / name / "ckpt-10/model.safetensors").read_bytes() for name in ("run", "resumed")}) == 1
    sampled, plain = toy.events("train"), events(toy / "plain", "train")
    assert sampled[0]["loss"] != plain[0]["loss"]
    assert "initialization" in (toy / "run/config.yml").read_text()
    assert "initialization" not in (toy / "run/ckpt-10/model.yml").read_text()


def test_the_batch_size_is_searched_again_for_two_passes(toy):
    toy.write("toy.yml", [CONFIG.replace("batch_size: 16", "batch_size: 0, batch_type: tokens")])
    settings = "train={effective_batch_size: 2000, memory_limit: 8MiB, max_step: 1}"
    toy.train(settings)
    toy.train(settings, "train.max_step=2", "params.consistency_weight=1")
    one_pass, two_passes = (toy.state(f"run/ckpt-{step}")["training"]["plan"]["sizer"]["size"] for step in (1, 2))
    assert (two_passes < one_pass, toy.events("oom")) == (True, [])
