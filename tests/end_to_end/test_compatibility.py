"""What the release 4c55e64 wrote must open, resume and answer as it did there. Its answers lie beside its files."""

import json
import shutil

import pytest
from conftest import REPO, events, run

FIXTURE = REPO / "tests/fixtures/checkpoint-v1"
RELEASE = REPO / "tests/fixtures/release-4c55e64"
EXPECTED = json.loads((RELEASE / "expected.json").read_text())
CONFIG = ["--device", "cpu", "--config", RELEASE / "config.yml"]
OWN_SUBWORDS = ["--set", "data.subwords=null"]
SOURCES, TARGETS = RELEASE / "sources.txt", RELEASE / "targets.txt"


def test_format_version_1_still_scores_and_resumes(tmp_path):
    shutil.copytree(FIXTURE / "ckpt-20", tmp_path / "ckpt-20")
    options = ["--device", "cpu", "--config", FIXTURE / "config.yml", "--model_dir", tmp_path]
    expected = json.loads((FIXTURE / "expected.json").read_text())
    assert json.loads(run(*options, "eval").stdout)["loss"] == pytest.approx(expected["loss at 20"], rel=1e-4)
    run(*options, "--set", "train.max_step=25", "train", "--with_eval")
    assert events(tmp_path, "eval")[-1]["loss"] == pytest.approx(expected["loss at 25"], rel=1e-4)


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(RELEASE, tmp_path / "stored")


def answers(model):
    options = [*CONFIG, *OWN_SUBWORDS, "--checkpoint_path", model]
    scores = run(*options, "score", "--features_file", SOURCES, "--predictions_file", TARGETS).stdout.splitlines()
    translations = run(*options, "infer", "--features_file", SOURCES).stdout.splitlines()
    return {
        "scores": pytest.approx([float(line.split()[0]) for line in scores], rel=1e-4),
        "translations": translations,
    }


def losses_after(step, model_dir):
    found = [event["loss"] for kind in ("train", "eval") for event in events(model_dir, kind) if event["step"] > step]
    return pytest.approx(found, rel=1e-3)


@pytest.mark.parametrize("model", ["run", "export", "import"])
def test_a_stored_model_scores_and_translates_as_it_did(stored, model):
    assert answers(stored / model) == EXPECTED[model]


def test_a_run_with_prefixes_muon_and_a_moving_average_resumes_as_it_did(stored):
    run(*CONFIG, "--model_dir", stored / "run", "--set", "train.max_step=310", "train", "--with_eval")
    assert losses_after(300, stored / "run") == EXPECTED["resumed"]
    assert json.loads((stored / "run/ckpt-310/state.json").read_text())["format_version"] == 3


@pytest.mark.parametrize("model", ["export", "import"])
def test_fine_tuning_from_a_stored_model_goes_as_it_did(stored, model):
    options = ["--model_dir", stored / "tuned", "--checkpoint_path", stored / model, "--set", "train.max_step=10"]
    run(*CONFIG, *OWN_SUBWORDS, *options, "train", "--with_eval")
    assert losses_after(-1, stored / "tuned") == EXPECTED[f"tuned {model}"]


def test_a_stored_run_exports_the_same_model_over_its_old_export(stored):
    run(*CONFIG, "--model_dir", stored / "run", "export", "--output_dir", stored / "export")
    for name in ("model.bin", "shared_vocabulary.json", "sentencepiece.model", "config.json"):
        assert (stored / "export" / name).read_bytes() == (RELEASE / "export" / name).read_bytes()


def test_a_stored_checkpoint_alone_gets_a_note_that_names_the_configuration(stored):
    assert "--config" in run("--model_dir", stored / "run", "infer", "--features_file", SOURCES).stderr
