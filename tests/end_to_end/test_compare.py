"""Several runs side by side."""

import json
import statistics

import pytest
from conftest import events


def test_a_row_for_each_run_and_a_mean_over_seeds(toy):
    for name, seed, rate in [("a", 1, 0.005), ("b", 2, 0.005), ("c", 1, 0.05)]:
        settings = [f"params.learning_rate={rate}", "eval={steps: 2, scorers: chrf, export_on_best: null}"]
        toy.train(*settings, options=f"--with_eval --model_dir {name} --seed {seed}")
    found = json.loads(toy.run("compare a b c --json").stdout)
    assert found["keys"] == ["params.learning_rate", "train.seed"]
    losses = []
    for row in found["runs"]:
        (end,) = events(toy / row["run"], "end")
        (best,) = (event for event in events(toy / row["run"], "eval") if event["step"] == end["best_step"])
        assert (toy / row["run"] / end["best_checkpoint"]).is_dir()
        assert (row["best_step"], row["step"], row["end"]) == (best["step"], 4, end["reason"])
        assert row["scores"] == pytest.approx({name: best[name] for name in ("loss", "perplexity", "chrf")})
        losses.append(best["loss"])
    (mean,) = found["means"]
    assert mean["runs"] == ["a", "b"]
    assert mean["scores"]["loss"] == pytest.approx(statistics.mean(losses[:2]))
    assert mean["deviations"]["loss"] == pytest.approx(statistics.stdev(losses[:2]))

    rows = toy.run("compare a b c").stdout.splitlines()
    assert [row.split()[0] for row in rows] == ["run", "a", "b", "c", "mean"]
    assert rows[3].split()[-2:] == ["0.05", "1"]
    assert "holds no training run" in toy.run("compare a nowhere", status=2).stderr


def test_scores_of_other_text_are_not_averaged(toy):
    toy.train(options="--with_eval --model_dir a --seed 1")
    toy.write("valid.de", ["sonne"] * 10)
    toy.train(options="--with_eval --model_dir b --seed 2")
    result = toy.run("compare a b")
    assert "can't be compared" in result.stderr
    assert "mean" not in result.stdout


def test_runs_from_two_models_are_no_seeds_of_one_recipe(toy):
    for seed, name in enumerate("ab"):
        toy.train(options=f"--model_dir {name}/base --seed {seed}")
        toy.train(options=f"--with_eval --model_dir {name}/tuned --checkpoint_path {name}/base --seed {seed}")
    toy.train(options="--with_eval --model_dir again --checkpoint_path a/base --seed 5")
    (mean,) = json.loads(toy.run("compare a/tuned b/tuned again --json").stdout)["means"]
    assert mean["runs"] == ["a/tuned", "again"]


def test_runs_side_by_side_share_their_subwords(toy):
    toy.train()
    assert "Learning subwords" not in toy.train(options="--model_dir second --seed 2")
    assert (toy / "second/sentencepiece.model").read_bytes() == (toy / "run/sentencepiece.model").read_bytes()
    assert "Learning subwords" in toy.train("data.subwords.vocab_size=300", options="--model_dir third")
