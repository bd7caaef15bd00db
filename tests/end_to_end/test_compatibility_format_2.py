"""What the release 526c8fd wrote, with placeholders, must open, resume and answer as it did there."""

import json
import shutil

import pytest
from conftest import REPO, events, run

RELEASE = REPO / "tests/fixtures/release-526c8fd"
EXPECTED = json.loads((RELEASE / "expected.json").read_text())
CONFIG = ["--device", "cpu", "--config", RELEASE / "config.yml", "--data_dir", RELEASE]
STOP = EXPECTED["stopped at"]


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(RELEASE, tmp_path / "stored")


def resume(stored):
    return run(*CONFIG, "--model_dir", stored / "run", "--set", f"train.max_step={STOP + 20}", "train", "--with_eval")


@pytest.mark.parametrize("model", ["run", "export"])
def test_a_stored_model_scores_and_translates_as_it_did(stored, model):
    options = [*CONFIG, "--checkpoint_path", stored / model]
    sources = ["--features_file", stored / "valid.src"]
    scores = run(*options, "score", *sources, "--predictions_file", stored / "valid.tgt").stdout.splitlines()
    assert [float(line.split()[0]) for line in scores] == pytest.approx(EXPECTED[model]["scores"], rel=1e-4)
    assert run(*options, "infer", *sources).stdout.splitlines() == EXPECTED[model]["translations"]


def test_a_stopped_run_goes_on_with_its_pairs_and_their_tokens(stored):
    resume(stored)
    found = [event for event in events(stored / "run", "train") if event["step"] > STOP]
    for ours, theirs in zip(found, EXPECTED["resumed"], strict=True):
        assert {key: ours[key] for key in theirs} == theirs | {"loss": pytest.approx(theirs["loss"], rel=1e-3)}


def test_its_best_checkpoint_exports_the_same_model_over_the_old_export(stored):
    best = stored / f"run/ckpt-{EXPECTED['best']}"
    run(*CONFIG, "--checkpoint_path", best, "export", "--output_dir", stored / "export")
    for name in ("model.bin", "shared_vocabulary.json", "sentencepiece.model", "config.json"):
        assert (stored / "export" / name).read_bytes() == (RELEASE / "export" / name).read_bytes()


def test_its_best_checkpoint_is_scored_again_without_the_tags(stored):
    best = stored / f"run/ckpt-{EXPECTED['best']}"
    with_tags = max(event["bleu"] for event in events(stored / "run", "eval"))
    without = json.loads(run(*CONFIG, "--checkpoint_path", best, "eval").stdout)["bleu"]
    assert without < with_tags - 10
    assert f"Step {EXPECTED['best']}, the best so far, is scored again: BLEU {without:.2f}" in resume(stored).stderr
    state = json.loads((stored / f"run/ckpt-{STOP + 20}/state.json").read_text())["training"]
    assert [record["step"] for record in state["evaluations"]] == [EXPECTED["best"], STOP + 20]
    assert state["evaluations"][0]["metrics"]["bleu"] == pytest.approx(without)


def origin_of(path):
    """How that release recorded a --checkpoint_path."""

    def mix(value):
        value = (value + 0x9E3779B97F4A7C15) % 2**64
        value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
        return value ^ value >> 31

    text = str(path).encode()
    key = mix(mix(0) ^ len(text))
    for at in range(0, len(text), 8):
        key = mix(key ^ int.from_bytes(text[at : at + 8], "little"))
    return f"{key:016x}"


def test_a_fine_tuning_run_goes_on_with_the_command_that_started_it(stored):
    assert origin_of("/tmp/nmt-train-base") == "4544b7f9c0fb576a", "which that release wrote"
    file = stored / f"run/ckpt-{STOP}/state.json"
    state = json.loads(file.read_text())
    state["training"]["origin"] = origin_of(stored / "export")
    del state["checksum"]
    file.write_text(json.dumps(state))
    command = [*CONFIG, "--model_dir", stored / "run", "--set", f"train.max_step={STOP + 1}", "train"]
    assert "didn't start from" in run("--checkpoint_path", RELEASE / "export", *command, status=2).stderr
    assert "Resuming:" in run("--checkpoint_path", stored / "export", *command).stderr
