"""Nothing is written over an input, a model or someone else's file, and no result outlives its checkpoint."""

import json
import os
import shutil
import signal

import pytest
from conftest import weights_of
from toy import warnings_in

WITH_EVAL = "--with_eval"


def test_no_output_replaces_an_input_or_a_file_of_a_model(toy):
    toy.train()
    toy.run("--model_dir run export --output_dir exported")
    shutil.copy(toy / "valid.de", toy / "second.de")
    (toy / "link").symlink_to("run/ckpt-4/model.yml")
    (toy / "hard").hardlink_to(toy / "run/ckpt-4/usage.json")
    files = ["toy.yml", "train.de", "second.de", "valid.en", "link", "run/ckpt-4/state.json", "run/config.yml"]
    files += ["run/metrics.jsonl", "run/corpus-cache/tokens.bin", "exported/model.bin", "exported/checkpoint/model.yml"]
    for file in [*files, "hard"]:
        before = (toy / file).read_bytes()
        for command in [
            "infer --features_file valid.en --predictions_file",
            "score --features_file valid.en --predictions_file valid.de --output_file",
        ]:
            log = toy.run(f"--config toy.yml {command} {file}", "data.eval_labels_file=[valid.de, second.de]", status=2)
            assert "would overwrite" in log.stderr
        assert (toy / file).read_bytes() == before
    for file in ("train.en", "run/ckpt-4/shared_vocabulary.json"):
        assert "would overwrite" in toy.run(f"build_vocab --save_vocab {file} train.en", status=2).stderr
    assert (
        "would overwrite"
        in toy.run("build_vocab --sentencepiece --save_vocab run/sentencepiece train.en", status=2).stderr
    )
    toy.run("--model_dir run infer --features_file valid.en --predictions_file run/ckpt-4/valid.out")


def test_redirections_count_as_files(toy):
    toy.train()
    before = (toy / "valid.en").read_text()
    with (toy / "valid.en").open() as file:
        toy.run("--model_dir run infer --features_file - --predictions_file valid.en", stdin=file, status=2)
    with (toy / "valid.en").open("a") as file:
        toy.run("--model_dir run infer --features_file valid.en", stdout=file, status=2)
    assert (toy / "valid.en").read_text() == before


def test_an_earlier_output_outlasts_a_command_that_fails(toy):
    toy.train()
    toy.write("out", ["yesterday"] * 100)
    toy.write("menu.json", ['{"open": "Open", "save": "Save"}'])
    assert (
        "a JSON document"
        in toy.run("--model_dir run infer --features_file menu.json --predictions_file out", status=2).stderr
    )
    assert (toy / "out").read_text() == "yesterday\n" * 100
    toy.run("--model_dir run infer --features_file valid.en --predictions_file out")
    assert (toy / "out").read_text().count("\n") == 10


def test_it_writes_through_links_and_pipes(toy):
    (toy / "link").symlink_to("real")
    toy.write("real.partial", ["mine"])
    for name in ("link", "real"):
        toy.run(f"build_vocab --save_vocab {name} train.en")
    assert (toy / "link").is_symlink()
    assert (toy / "real.partial").read_text() == "mine\n"
    assert toy.run("build_vocab --save_vocab /dev/stdout train.en").stdout == (toy / "real").read_text()


def test_a_model_is_no_model_dir_and_no_place_for_another(toy):
    toy.train("train.save_checkpoints_steps=2")
    toy.run("--model_dir run export --output_dir exported")
    before = {path: path.read_bytes() for path in toy.folder.glob("**/*") if path.is_file()}
    for folder in ("exported", "exported/checkpoint", "run/ckpt-4"):
        assert f"--checkpoint_path {folder}" in toy.train(f"model_dir={folder}", status=2)
        for command in ("average_checkpoints", "update_vocab", "import --input_dir exported"):
            toy.run(f"--config toy.yml {command} --output_dir {folder}", status=2)
    assert "its own input" in toy.run("--checkpoint_path exported export --output_dir exported", status=2).stderr
    assert before == {path: path.read_bytes() for path in toy.folder.glob("**/*") if path.is_file()}


@pytest.mark.parametrize("name", ["report.html", "metrics.jsonl", "sentencepiece.model"])
def test_a_new_run_replaces_no_file_that_it_finds(toy, name):
    (toy / "run").mkdir()
    toy.write(f"run/{name}", ["mine"])
    assert name in toy.train(status=2)
    assert (toy / "run" / name).read_text() == "mine\n"


def test_config_yml_stays_if_it_is_the_users_or_an_input(toy):
    (toy / "run").mkdir()
    shutil.copy(toy / "toy.yml", toy / "run/config.yml")
    assert "in force are in 'run/config-in-force.yml'" in toy.train()
    assert (toy / "run/config.yml").read_text() == (toy / "toy.yml").read_text()

    (toy / "run/config.yml").unlink()
    toy.train("train.max_step=5")
    ours = (toy / "run/config.yml").read_text()
    assert not (toy / "run/config-in-force.yml").exists()
    toy.run("--config run/config.yml train", "train.max_step=6")
    assert (toy / "run/config.yml").read_text() == ours
    assert "max_step: 6" in (toy / "run/config-in-force.yml").read_text()


RESULTS = ["eval={steps: 10, export_on_best: loss, save_eval_predictions: true}", "train.average_last_checkpoints=2"]


def results_in(folder):
    return {
        str(path.relative_to(folder))
        for pattern in ("export/*", "avg/*", "eval/pred*")
        for path in folder.glob(pattern)
    }


def test_a_rollback_sets_the_later_results_aside(toy):
    toy.train(*RESULTS, "train.max_step=30", options=WITH_EVAL)
    best = (toy / "run/export/30/model.bin").read_bytes()
    for step in (20, 30):
        shutil.rmtree(toy / f"run/ckpt-{step}")
    log = toy.train(
        *RESULTS, "train.max_step=20", "params.learning_rate=0.001", "eval.max_exports_to_keep=1", options=WITH_EVAL
    )
    assert "run/earlier" in log
    assert results_in(toy / "run") == {"export/20", "avg/ckpt-20", "eval/predictions.txt.10", "eval/predictions.txt.20"}
    assert (toy / "run/earlier/export/30/model.bin").read_bytes() == best
    exported, saved = (weights_of(toy / "run" / name) for name in ("export/20/checkpoint", "ckpt-20"))
    assert all((exported[name] == weights).all() for name, weights in saved.items())
    source = json.loads((toy / "run/export/20/export.json").read_text())["checkpoint"]
    assert toy.state("run/avg/ckpt-20")["training"]["checkpoints"][-1] == source


def test_another_models_predictions_get_a_name_of_their_own(toy):
    toy.train(*RESULTS, "train.max_step=20", options=WITH_EVAL)
    toy.write("run/eval/predictions.txt.20", ["of the run"])
    toy.run("--config toy.yml --checkpoint_path run/avg eval", *RESULTS)
    assert (toy / "run/eval/predictions.txt.20").read_text() == "of the run\n"
    assert len(list(toy.folder.glob("run/eval/predictions.txt.20-*"))) == 1


@pytest.mark.parametrize("change", ["eval={scorers: chrf, export_on_best: chrf}", "eval.lowercase=true"])
def test_the_best_by_an_earlier_rule_is_never_pruned(toy, change):
    recipe = [
        "eval={steps: 10, scorers: [], export_on_best: loss, max_exports_to_keep: 1}",
        "train.keep_checkpoint_max=1",
    ]
    toy.train(*recipe, "train.max_step=30", options=WITH_EVAL)
    assert "Step 30, the best so far by loss, is kept" in toy.train(
        *recipe, change, "train.max_step=50", options=WITH_EVAL
    )
    toy.train(*recipe, change, "train.max_step=70", options=WITH_EVAL)
    assert 30 in toy.steps()
    assert len(toy.steps()) <= 3
    assert (toy / "run/export/30/model.bin").exists()


def test_the_average_leaves_out_an_old_best(toy):
    # With a rate of 0 every evaluation ties, so the first is the best.
    recipe = ["params.learning_rate=0", "train={max_step: 19, keep_checkpoint_max: 3, save_checkpoints_steps: 2}"]
    toy.train(*recipe, "eval.steps=10", options=WITH_EVAL)
    assert toy.steps() == [10, 16, 18, 19]
    toy.run("--model_dir run average_checkpoints --output_dir mean")
    assert toy.state("mean/ckpt-19")["training"]["averaged_steps"] == [16, 18, 19]
    for step in (10, 18):
        shutil.copytree(toy / f"run/ckpt-{step}", toy / f"chosen/ckpt-{step}")
    toy.run("--model_dir chosen average_checkpoints --output_dir mean")
    assert toy.state("mean/ckpt-18")["training"]["averaged_steps"] == [10, 18]
    assert (toy / "mean/earlier/ckpt-19").exists()


def test_a_reader_is_not_troubled_by_pruning(toy):
    process = toy.start("train={max_step: 1000000, save_checkpoints_steps: 2, keep_checkpoint_max: 1}")
    for command in (
        "infer --features_file valid.en",
        "eval --all_checkpoints",
        "export --output_dir out",
        "average_checkpoints --output_dir mean",
    ):
        toy.run(f"--config toy.yml {command}")
    process.terminate()
    process.communicate(timeout=60)
    assert len(toy.steps()) <= 2


@pytest.mark.parametrize("fate", ["moved", "deleted"])
def test_a_run_never_writes_into_the_successor_of_its_folder(toy, fate):
    process = toy.start("train.max_step=400", "eval={steps: 200, save_eval_predictions: true}", options=WITH_EVAL)
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    (toy / "run").rename(toy / "old") if fate == "moved" else shutil.rmtree(toy / "run")
    assert not warnings_in(toy.train("model.num_units=16"))
    before = {path: path.read_bytes() for path in (toy / "run").glob("**/*") if path.is_file()}
    process.send_signal(signal.SIGCONT)
    log = process.communicate(timeout=60)[1]
    assert before == {path: path.read_bytes() for path in (toy / "run").glob("**/*") if path.is_file()}
    assert f"was {fate}" in log
    assert (process.returncode, toy.steps("old")) == ((0, [200, 400]) if fate == "moved" else (1, []))
