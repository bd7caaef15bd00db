"""A project that OpenNMT-tf 2.32 trained, with what it gave. benchmarks/opennmt_projects.py made it."""

import importlib
import shlex
import shutil
import subprocess
import sys

import pytest
from conftest import BINARY, REPO, events, lines_of
from serving import serving
from toy import Toy

OWN = "--config config.yml --auto_config"
INFER = "infer --features_file test.src"


@pytest.fixture
def project(tmp_path):
    shutil.copytree(REPO / "tests/fixtures/opennmt-tf", tmp_path, dirs_exist_ok=True)
    for side in ("src", "tgt"):
        shutil.copy(REPO / f"data/train.{side}", tmp_path)
    before = {path: path.read_bytes() for path in (tmp_path / "run").iterdir()}
    yield Toy(tmp_path)
    assert {path: path.read_bytes() for path in (tmp_path / "run").iterdir()} == before


def test_it_translates_scores_and_goes_on_as_there(project, monkeypatch):
    monkeypatch.syspath_prepend(REPO / "benchmarks")
    monkeypatch.setattr("workloads.BINARY", BINARY)
    monkeypatch.chdir(project.folder)
    agreement = importlib.import_module("opennmt_agreement")
    for name in ("run", "run/ckpt-600", "run/ckpt-600.index"):
        assert agreement.share_equal(name, "last.hyp") == 1
    assert agreement.largest_score_difference() < 1e-3
    loss, weights = agreement.first_update(project / "scratch")
    assert loss < 1e-4
    assert weights < 1e-3


def test_an_import_an_export_and_the_server_need_nothing_else(project):
    theirs = (project / "last.hyp").read_text()
    project.run(f"{OWN} import --input_dir run --output_dir imported")
    project.run(f"{OWN} export --output_dir out")
    assert (
        "BLEU"
        in project.run(
            f"{OWN} eval --features_file test.src --labels_file test.tgt", "eval.scorers=bleu"
        ).stdout.upper()
    )
    with serving(
        project.command(f"{OWN} serve", "data={source_language: en, target_language: de}"), project.folder
    ) as server:
        assert server.post(q=lines_of(project / "test.src"))["translatedText"] == theirs.splitlines()
    for name in ("bpe.model", "source.vocab", "target.vocab", "tokenizer.yml"):
        (project / name).unlink()
    assert project.run(f"--model_dir imported {INFER}").stdout == theirs
    script = [sys.executable, project / "out/translate.py"]
    assert subprocess.check_output(script, input=(project / "test.src").read_text(), text=True) == theirs


def test_training_in_its_folder_is_refused_with_a_command_that_goes_on_and_resumes(project):
    error = project.run(f"{OWN} train", "train.max_step=603", status=2).stderr
    command = [BINARY, *shlex.split(error.splitlines()[-1])[1:]]
    for last in (603, 605):
        subprocess.run([*command, "--set", f"train.max_step={last}"], cwd=project.folder, check=True)
    assert [event["step"] for event in events(project / "run-nmt", "train")] == [601, 602, 603, 604, 605]
    assert len(project.run(f"--model_dir run-nmt {INFER}").stdout.splitlines()) == 20


def test_another_vocabulary_keeps_the_step_and_the_moments(project):
    project.run(f"{OWN} update_vocab --src_vocab source.vocab --tgt_vocab target.vocab --output_dir changed")
    going_on = "--checkpoint_path run train --continue_from_checkpoint"
    project.run(f"{OWN} --model_dir same {going_on}", "train.max_step=602")
    project.run(f"{OWN} --model_dir changed train", "train.max_step=602")
    same, changed = ([event["loss"] for event in events(project / name, "train")] for name in ("same", "changed"))
    assert changed == same


def test_its_weights_start_a_new_run(project):
    project.run(f"{OWN} --model_dir tuned --checkpoint_path run train", "train.max_step=1")
    (first,) = events(project / "tuned", "train")
    assert first["step"] == 1
    assert first["loss"] < 2.5  # Random weights have over 4.


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (f"--model_dir run {INFER}", "holds no vocabularies"),
        (f"{OWN} --model_type TransformerTiny {INFER}", "is not the model that was described"),
        (f"{OWN} --set data.source_vocabulary=short.vocab {INFER}", "Give the vocabularies"),
        (f"{OWN} --checkpoint_path copy {INFER}", "fails its checksum"),
        ("--config config.yml --model_dir new --checkpoint_path run train", "or add --auto_config"),
        (f"{OWN} autotune", "never trains there"),
    ],
)
def test_what_does_not_belong_together_is_refused(project, words, reason):
    project.write("short.vocab", lines_of(project / "source.vocab")[:-1])
    shutil.copytree(project / "run", project / "copy")
    data = project / "copy/ckpt-600.data-00000-of-00001"
    data.write_bytes(data.read_bytes()[::-1])
    assert reason in project.run(words, status=2).stderr


def test_a_model_file_is_never_run(project):
    source = (project / "run/model_description.py").read_text()
    (project / "model.py").write_text(f"open('ran', 'w')\n{source}")
    assert "line 1: " in project.run(f"{OWN} --model model.py {INFER}", status=2).stderr
    assert not (project / "ran").exists()
