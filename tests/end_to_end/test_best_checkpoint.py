"""The model that training names as the best is the one that gets used."""

import json

import pytest
from conftest import lines_of

OVERFITS = ["eval={steps: 40, scorers: [chrf], export_on_best: loss}", "train.max_step=200"]


@pytest.fixture
def best(toy):
    """Trains against references that end in the wrong language, so that their loss rises. Returns the best step."""
    pairs = zip(lines_of(toy / "valid.en"), lines_of(toy / "valid.de"), strict=True)
    toy.write("valid.de", [f"{target} {target} {source}" for source, target in pairs])

    def train(*settings):
        toy.log = toy.train(*OVERFITS, *settings, options="--with_eval")
        step = min(toy.events("eval"), key=lambda event: event["loss"])["step"]
        assert step < max(toy.steps())
        return step

    return train


def evaluated(toy, words, *settings):
    return json.loads(toy.run(f"--config toy.yml {words} eval", *settings).stdout)


def test_commands_take_the_best_and_say_so_unless_asked_for_the_latest(toy, best):
    step = best()
    assert evaluated(toy, "")["step"] == step
    assert evaluated(toy, "--latest")["step"] == 200
    assert evaluated(toy, "--checkpoint_path run/ckpt-200")["step"] == 200
    assert toy.score("run", "sun", "sonne") == toy.score(f"run/ckpt-{step}", "sun", "sonne")
    assert toy.infer("run", "sun").stderr.count(f"Using the best checkpoint, 'run/ckpt-{step}'") == 1
    toy.run("--config toy.yml export --output_dir out")
    assert json.loads((toy / "out/export.json").read_text())["step"] == step


def test_a_new_run_starts_from_the_best_and_a_continued_one_from_the_latest(toy, best):
    step = best()
    start = "--config toy.yml --checkpoint_path run --model_dir"
    assert f"weights of 'run/ckpt-{step}'" in toy.run(f"{start} new train").stderr
    assert "weights of 'run/ckpt-200'" in toy.run(f"--latest {start} latest train").stderr
    assert f"changed/ckpt-{step}" in toy.run(f"{start} new update_vocab --output_dir changed").stderr
    assert "own/ckpt-200" in toy.run("--config toy.yml update_vocab --output_dir own").stderr
    assert "step 200" in toy.run(f"{start} on train --continue_from_checkpoint", "train.max_step=201").stderr
    assert "Resuming:    'run/ckpt-200'" in toy.train("train.max_step=201")
    assert evaluated(toy, "")["step"] == 201, "the latest has no score, so nothing says that it is worse"


def test_a_damaged_best_gives_way_to_the_latest_with_a_warning(toy, best):
    (toy / f"run/ckpt-{best()}/model.safetensors").write_bytes(b"damaged")
    result = toy.run("--config toy.yml eval")
    assert json.loads(result.stdout)["step"] == 200
    assert "It was the best one" in result.stderr


@pytest.mark.parametrize("ending", ["train.moving_average_decay=0.5", "eval.early_stopping={metric: loss, steps: 2}"])
def test_the_best_model_gets_its_length_penalty_however_the_run_ends(toy, best, ending):
    step = best("params={beam_width: 4, length_penalty: auto}", ending)
    scores = {
        penalty: evaluated(toy, "", "eval.scorers=chrf", f"params={{beam_width: 4, length_penalty: {penalty}}}")["chrf"]
        for penalty in (0.5, 1, 1.5, 2, 3)
    }
    assert len(set(scores.values())) > 1
    for folder in (f"run/ckpt-{step}", f"run/export/{step}/checkpoint"):
        chosen = json.loads((toy / folder / "usage.json").read_text())["length_penalty"]
        assert scores[chosen] == max(scores.values())
    assert f"Step {step} is saved with it" in toy.log
    again = toy.train(*OVERFITS, "params={beam_width: 4, length_penalty: auto}", ending, options="--with_eval")
    assert "Nothing to train" in again


def test_of_two_equal_checkpoints_the_one_that_is_named_is_used(toy):
    log = toy.train("eval={steps: 2, scorers: bleu}", "params.learning_rate=1e-20", options="--with_eval")
    assert len({event["bleu"] for event in toy.events("eval")}) == 1
    assert "The best checkpoint is 'run/ckpt-4'" in log
    assert evaluated(toy, "")["step"] == toy.events("end")[-1]["best_step"] == 4


def test_there_is_no_going_on_from_nothing(toy):
    assert "nothing to go on from" in toy.train(options="--continue_from_checkpoint", status=2)
    toy.train()
    assert "Resuming:" in toy.train("train.max_step=5", options="--continue_from_checkpoint")
