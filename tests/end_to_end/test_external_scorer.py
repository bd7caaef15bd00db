"""A command of the user's that scores each evaluation."""

import json
import os
import signal
import subprocess
import sys

import pytest
from jobs import processes_naming, wait_until
from toy import warnings_in

COUNTING = """import pathlib, sys
calls = pathlib.Path("calls")
with calls.open("a") as file:
    print(sys.argv[1], *(pathlib.Path(name).read_text().split("\\n")[0] for name in sys.argv[2:]), sep="|", file=file)
print("loading\\nscore:", [5, 3, "nothing", 4, 6, 1][calls.read_text().count("\\n") - 1])
"""


def scorer(command, **more):
    return "eval.external_scorer=" + json.dumps({"name": "comet", "command": command, **more})


@pytest.mark.parametrize("workers", [1, 2])
def test_it_gets_the_three_files_and_decides_when_to_stop(toy, workers):
    (toy / "count.py").write_text(COUNTING)
    settings = [scorer([sys.executable, "count.py", "$HOME; *"], higher_is_better=False), "train.max_step=20"]
    settings += ["eval={steps: 1, early_stopping: {metric: comet, steps: 2}, save_eval_predictions: true}"]
    log = toy.train(*settings, options=f"--with_eval --num_workers {workers}")
    assert [event["comet"] for event in toy.events("eval")] == [5, 3, None, 4, 6]
    assert "The best checkpoint is 'run/ckpt-2', with comet 3.00" in log
    assert any("ends with 'nothing'" in line for line in warnings_in(log))
    files = ["valid.en", "run/eval/predictions.txt.1", "valid.de"]
    first_lines = [(toy / name).read_text().split("\n")[0] for name in files]
    assert (toy / "calls").read_text().startswith("|".join(["$HOME; *", *first_lines]) + "\n")
    for source in ("--model_dir run", "--checkpoint_path run/ckpt-2"):
        assert "comet" not in toy.run(f"{source} eval --features_file valid.en --labels_file valid.de").stdout
    assert (toy / "calls").read_text().count("\n") == 5


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["./missing"], "could not be started"),
        (["false"], "status 1"),
        (["sh", "-c", 'tail -f "$PWD/toy.yml" & wait'], "took over"),
    ],
)
def test_its_failure_does_not_end_the_run(toy, command, cause):
    log = toy.train(scorer(command, timeout=0.5), "eval.export_on_best=comet", options="--with_eval")
    assert any(cause in line for line in warnings_in(log))
    assert toy.steps() == [4]
    assert not processes_naming(toy.folder)


def stop_while_scoring(toy, words, *settings):
    slow = scorer(["sh", "-c", 'touch began; tail -f "$PWD/toy.yml" & wait'])
    environment = {**os.environ, "TMPDIR": str(toy.folder)}
    with subprocess.Popen(toy.command(words, slow, *settings), cwd=toy.folder, env=environment) as process:
        wait_until((toy / "began").exists)
        process.terminate()
        status = process.wait(30)
    wait_until(lambda: not processes_naming(toy.folder))
    assert not list(toy.folder.glob("nmt-train-*"))
    return status


@pytest.mark.parametrize("workers", [1, 2])
def test_a_stop_ends_it_and_the_next_start_makes_up_for_that(toy, workers):
    settings = ["params={beam_width: 2, length_penalty: auto}", "eval.export_on_best=comet"]
    train = f"--config toy.yml train --with_eval --num_workers {workers}"
    assert stop_while_scoring(toy, train, *settings) == 128 + signal.SIGTERM
    assert toy.steps() == [4]
    log = toy.run(train, scorer(["sh", "-c", "echo 7"]), *settings).stderr
    assert "Step 4 is saved with it" in log
    assert [event["comet"] for event in toy.events("eval")] == [7]


def test_stopping_eval_ends_it_too(toy):
    toy.train()
    assert stop_while_scoring(toy, "--config toy.yml eval") == -signal.SIGTERM
