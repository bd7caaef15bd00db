"""Several workers train as one does."""

import os
import re
import shutil
import subprocess

import pytest
from conftest import REPO, events, lines_of, run
from jobs import RECIPE, assert_same_training, mpiexec, worker


def train(model_dir, workers, *settings, **options):
    return run(
        *RECIPE, *settings, "--model_dir", model_dir, "train", "--with_eval", "--num_workers", workers, **options
    )


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    model_dir = tmp_path_factory.mktemp("alone")
    train(model_dir, 1)
    return model_dir


def differing_workers(model_dir):
    return [event["differing"] for event in events(model_dir, "weights_check")]


@pytest.mark.parametrize("workers", [2, 3])
def test_any_number_gives_one_loss_curve_and_one_score(alone, tmp_path, workers):
    log = train(tmp_path, workers, "--gpu_allow_growth").stderr
    assert_same_training(tmp_path, alone)
    assert differing_workers(tmp_path) == [0, 0]
    assert events(tmp_path, "eval")[0]["loss"] == pytest.approx(events(alone, "eval")[0]["loss"], rel=1e-4)
    assert [event.get("worker", 0) for event in events(tmp_path, "autotune")] == list(range(workers))
    assert log.count("Stopped at step 10") == log.count("Precision:") == log.count("Note: --gpu") == 1


def test_shared_evaluation_translates_every_line_as_one_worker_does(trained, tmp_path):
    settings = ["train.max_step=1", "params.maximum_decoding_length=40", "--checkpoint_path", trained]
    train(tmp_path, 3, *settings)
    assert lines_of(tmp_path / "eval/predictions.txt.0") == lines_of(trained / "eval/predictions.txt.150")
    assert events(tmp_path, "eval")[0]["bleu"] == events(trained, "eval")[-1]["bleu"]


@pytest.mark.parametrize("workers", [2, 3])
def test_one_worker_that_keeps_running_out_of_memory_changes_nothing(tmp_path, workers):
    settings = ["train={max_step: 20, batch_size: 2100, effective_batch_size: 2100}"]  # Its batch grows back twice.
    train(tmp_path / "alone", 1, *settings)
    commands = [worker(tmp_path / "job", *settings) for _ in range(workers)]
    commands[1] = worker(tmp_path / "job", *settings, "train={memory_limit: 3.5MiB}")
    assert "worker 1 ran out of memory" in mpiexec(*commands)
    replays = events(tmp_path / "job", "oom")
    assert {event["worker"] for event in replays} == {1}
    assert len({event["step"] for event in replays}) > 1
    assert_same_training(tmp_path / "job", tmp_path / "alone")
    assert set(differing_workers(tmp_path / "job")) == {0}


def test_a_worker_without_pairs_or_validation_lines_takes_part(tmp_path):
    settings = ["train.effective_batch_size=1"]
    for key, side in [("features", "src"), ("labels", "tgt")]:
        (tmp_path / side).write_text(lines_of(REPO / f"data/valid.{side}")[0])
        settings.append(f"data.eval_{key}_file={tmp_path / side}")
    for workers in (1, 3):
        train(tmp_path / str(workers), workers, *settings)
    assert {event["pairs"] for event in events(tmp_path / "3", "train")} == {1}
    assert_same_training(tmp_path / "3", tmp_path / "1")


def test_a_run_resumes_on_any_number_and_bit_for_bit_on_the_same(alone, tmp_path):
    train(tmp_path / "whole", 2)
    for name, workers in [("same", 2), ("more", 3), ("one", 1)]:
        shutil.copytree(tmp_path / "whole", tmp_path / name, ignore=shutil.ignore_patterns("ckpt-10"))
        train(tmp_path / name, workers)
        assert_same_training(tmp_path / name, alone)
    for file in ("model", "optimizer", "average"):
        path = f"ckpt-10/{file}.safetensors"
        assert (tmp_path / "same" / path).read_bytes() == (tmp_path / "whole" / path).read_bytes()


def test_sixteen_bit_gradients_and_shares_by_speed_stay_close(alone, tmp_path):
    train(tmp_path / "half", 3, "train.gradient_exchange=bfloat16")
    assert_same_training(tmp_path / "half", alone, tolerance=1e-2)
    norms = [events(folder, "train")[0]["gradient_norm"] for folder in (tmp_path / "half", alone)]
    assert 1e-6 < abs(norms[0] / norms[1] - 1) < 1e-2
    train(tmp_path / "speed", 2, "train.worker_shares=speed")
    assert_same_training(tmp_path / "speed", alone)
    assert differing_workers(tmp_path / "half") == differing_workers(tmp_path / "speed") == [0, 0]


def test_stages_overflows_and_the_clock_are_decided_together(tmp_path):
    stages = "train.stages=[{step: 0, freeze_layers: [encoder]}, {step: 3, freeze_layers: []}]"
    for workers in (1, 2):
        train(tmp_path / str(workers), workers, stages, "params.optimizer=Muon")
    assert_same_training(tmp_path / "2", tmp_path / "1")
    timed = train(tmp_path / "timed", 2, "train={max_step: null, max_time: 2}").stderr
    assert "train.max_time is reached" in timed
    assert set(differing_workers(tmp_path / "timed")) == {0}
    wild = ["params={learning_rate: 1e9}", "train={precision: float16, max_step: 60}"]
    assert train(tmp_path / "wild", 2, *wild, status=1).stderr.count("training diverged") == 1
    steps = [event["step"] for event in events(tmp_path / "wild", "overflow")]
    assert steps == sorted(set(steps)) != []


def test_a_null_update_size_is_one_batch_from_each_worker(tmp_path):
    log = train(tmp_path, 2, "train={effective_batch_size: null, batch_size_autotune_max: 300}").stderr
    assert "up to 300 + 300 tokens; an update is 600 tokens" in log


def test_a_worker_that_rounds_differently_takes_the_first_ones_state(alone, tmp_path):
    mpiexec(worker(tmp_path), worker(tmp_path, environment=["NMT_TRAIN_KERNELS=reference"], options=["--horovod"]))
    assert differing_workers(tmp_path) == [1, 1]
    assert_same_training(tmp_path, alone)
    # With a rate of nothing, the weights stay as they were copied.
    still = "params={learning_rate: 0}"
    mpiexec(*[worker(tmp_path, "train.max_step=15", still, environment=[f"NMT_TRAIN_KERNELS={kernels}"])
              for kernels in ("generic", "reference")])  # fmt: skip
    assert differing_workers(tmp_path)[-1] == 0


def test_workers_divide_the_cores_and_the_memory(tmp_path):
    threads, limits = {}, {}
    for workers in (1, 2):
        log = train(tmp_path / str(workers), workers, "train={max_step: 1, memory_limit: null}").stderr
        threads[workers] = int(re.search(r"Device: +cpu, (\d+) thread", log)[1])
        limits[workers] = events(tmp_path / str(workers), "train")[0]["limit_bytes"]
    assert threads[2] == max(1, threads[1] // 2)
    assert limits[2] < 0.75 * limits[1]


def test_unlike_settings_or_text_are_refused_before_anything_is_written(tmp_path):
    model_dir = tmp_path / "run"
    log = mpiexec(worker(model_dir), worker(model_dir, "params.label_smoothing=0.2"), status=2)
    assert log.count("worker 1 differs from worker 0 in the configuration ('label_smoothing: 0.2'") == 1
    shutil.copytree(REPO / "data", tmp_path / "elsewhere/data")
    (tmp_path / "elsewhere/data/train.tgt").write_text("other text\n" * 4000)
    elsewhere = worker(model_dir, environment=["--chdir", tmp_path / "elsewhere"])
    assert "in the training files" in mpiexec(worker(model_dir), elsewhere, status=2)
    assert not model_dir.exists()


def test_a_model_dir_that_is_not_shared_is_refused(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "data").symlink_to(REPO / "data")
    log = mpiexec(*[worker("run", environment=["--chdir", tmp_path / name]) for name in "ab"], status=2)
    assert "worker 1 doesn't see what worker 0 wrote" in log


def test_one_workers_error_is_everyones_and_names_it(tmp_path):
    log = mpiexec(worker(tmp_path), worker(tmp_path, "train={memory_limit: 1MiB}"), status=2)
    assert len(re.findall("^error: worker 1: ", log, re.MULTILINE)) == log.count("error:") == 1
    assert train(tmp_path, 3, "train.max_stepp=1", status=2).stderr.count("error:") == 1
    assert "Remove --num_workers" in mpiexec(*[worker(tmp_path, options=["--num_workers", "2"])] * 2, status=2)


@pytest.mark.skipif(shutil.which("nvidia-smi") is not None, reason="this machine may have GPUs")
def test_gpus_that_are_not_there_are_refused(tmp_path):
    command = [*RECIPE[2:], "--model_dir", tmp_path / "run", "train", "--num_gpus", "2"]
    assert "--device cpu" in run(*command, status=2).stderr
    assert "lists 1 GPU" in run(*command, status=2, env={**os.environ, "CUDA_VISIBLE_DEVICES": "1"}).stderr


def test_another_mpis_launcher_is_refused(tmp_path):
    names = {"RANK": 0, "SIZE": 2, "LOCAL_RANK": 0, "LOCAL_SIZE": 2}
    command = worker(tmp_path, environment=[f"OMPI_COMM_WORLD_{name}={value}" for name, value in names.items()])
    result = subprocess.run(command, cwd=REPO, capture_output=True, text=True, check=False)
    assert (result.returncode, "srun --mpi=pmi2" in result.stderr) == (2, True), result.stderr
