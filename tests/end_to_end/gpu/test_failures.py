"""Faults of the GPU, and every form that running out of its memory takes."""

import shutil

import pytest
from conftest import BINARY, events, run
from simulator import TOY, run_on, simulate

ILLEGAL_ADDRESS, CUBLAS_FAILED, OUT_OF_MEMORY = 700, 13, 2
CAUSE = "the GPU failed: an illegal memory access was encountered."


@pytest.fixture(scope="session")
def two_steps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two steps")
    run("--device", "cpu", *TOY, "train={max_step: 2, moving_average_decay: 0.9}", "--model_dir", folder, "train")
    return folder


@pytest.fixture
def model_dir(two_steps, tmp_path):
    return shutil.copytree(two_steps, tmp_path / "run")


def failing(call, number, code=ILLEGAL_ADDRESS):
    return f"{call}:{number}:{number}:{code}"


def error_of(*arguments, **settings):
    """All that follows "error:", which must be the end of the log, and free of LibTorch's own text."""
    log = simulate("4090", *arguments, status=1, execute=0, **settings).stderr
    assert log.count("error: ") == 1 + log.count("CUDA error: ") + log.count("CUDA driver error: "), log
    assert not any(text in log for text in ("terminate called", "frame #", "Exception raised", "Warning:")), log
    return log[log.index("error: ") :]


def train(model_dir, *settings):
    recipe = [*TOY, "train={max_step: 4, moving_average_decay: 0.9}", "eval.steps=3", *settings]
    return [*recipe, "--model_dir", model_dir, "train", "--with_eval"]


@pytest.mark.parametrize(
    ("phase", "fault", "last_good"),
    [
        ("", failing("launch", 1), 2),
        ("search_trial", failing("launch", 20), 2),
        ("search_trial", failing("device_sync", 1), 2),
        ("micro_batch", failing("launch", 10), 2),
        ("micro_batch", failing("gemm", 25, CUBLAS_FAILED), 2),
        ("micro_batch", failing("event_record", 1), 2),
        ("optimizer", failing("event_sync", 1), 2),
        ("optimizer", failing("event_sync", 2), 3),
        ("checkpoint", failing("copy", 5), 2),
        ("evaluation", failing("launch", 10), 3),
    ],
)
def test_a_fault_in_training_names_its_cause_and_the_last_good_checkpoint(model_dir, phase, fault, last_good):
    error = error_of(*train(model_dir, "train.batch_size=0"), fail=fault, fail_in=phase)
    assert error.startswith(f"error: {CAUSE}")
    assert f"The last good checkpoint is '{model_dir / f'ckpt-{last_good}'}'." in error
    assert not (model_dir / f"ckpt-{last_good + 1}").exists()


def test_the_same_command_resumes_after_a_fault_with_the_losses_of_an_unbroken_run(model_dir, two_steps, tmp_path):
    unbroken = shutil.copytree(two_steps, tmp_path / "unbroken")
    run("--device", "cpu", *train(unbroken)[:-1])
    simulate("4090", *train(model_dir)[:-1], status=1, fail=failing("event_sync", 2), fail_in="optimizer")
    simulate("4090", *train(model_dir)[:-1])
    ours, theirs = ([event["loss"] for event in events(each, "train")] for each in (model_dir, unbroken))
    assert ours == pytest.approx(theirs, rel=1e-4)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(failing("gemm", 3, 14), "CUBLAS_STATUS_INTERNAL_ERROR"), (failing("launch", 3, 9), "invalid configuration")],
)
def test_an_error_that_leaves_the_gpu_usable_is_reported_alike(tmp_path, fault, cause):
    error = error_of(*train(tmp_path), fail=fault, fail_in="micro_batch")
    assert error.startswith(f"error: the GPU failed: CUDA error: {cause}")
    assert "No good checkpoint was saved." in error


@pytest.mark.parametrize(
    ("command", "phase", "fault"),
    [
        (["eval"], "evaluation", failing("gemm", 3, CUBLAS_FAILED)),
        (["eval"], "beam_step", failing("launch", 30)),
        (["infer", "--features_file", "data/test.src"], "", failing("launch", 1)),
        (["infer", "--features_file", "data/test.src"], "beam_step", failing("stream_sync", 1)),
        (
            ["score", "--features_file", "data/test.src", "--predictions_file", "data/test.tgt"],
            "",
            failing("launch", 1),
        ),
    ],
)
def test_a_fault_while_using_a_model_says_that_the_model_is_unharmed(model_dir, command, phase, fault):
    error = error_of(*TOY, "--model_dir", model_dir, *command, fail=fault, fail_in=phase)
    assert error.startswith(f"error: {CAUSE}")
    assert f"'{model_dir / 'ckpt-2'}' is unharmed" in error


def test_a_fault_in_the_search_alone_names_the_checkpoint_too(model_dir):
    error = error_of(*TOY, "--model_dir", model_dir, "autotune", fail=failing("launch", 20), fail_in="search_trial")
    assert error.startswith(f"error: {CAUSE}")
    assert "ckpt-2" in error


@pytest.mark.parametrize(
    ("fault", "path"), [(failing("gemm", 1, CUBLAS_FAILED), "products"), (failing("event_record", 2), "attention")]
)
@pytest.mark.parametrize("command", ["doctor", "train"])
def test_a_fault_in_a_self_test_names_the_path_to_turn_off(model_dir, command, fault, path):
    error = error_of(*(["doctor"] if command == "doctor" else train(model_dir)), fail=fault, fail_in="self_test")
    assert error.startswith(f"error: {CAUSE}")
    assert f"NMT_TRAIN_PORTABLE={path} " in error
    assert ("ckpt-2" in error) == (command == "train")


def test_a_gpu_on_which_even_the_fallback_fails_is_refused():
    error = error_of("doctor", fail="gemm:1:99:14", fail_in="self_test")
    assert "the self-test of 'products' failed even with LibTorch's own kernels" in error


@pytest.mark.parametrize(
    ("phase", "fault"), [("micro_batch", failing("launch", 10)), ("optimizer", failing("nccl", 1))]
)
def test_a_fault_on_one_of_two_gpus_ends_the_job(model_dir, phase, fault):
    arguments = [*train(model_dir), "--num_gpus", 2]
    log = simulate("4090", *arguments, status=1, execute=0, count=2, fail=fault, fail_in=phase, fail_on=1).stderr
    assert f"error: worker 1: {CAUSE}" in log
    assert "ckpt-2" in log
    assert "terminate called" not in log


@pytest.mark.parametrize("fault", [failing("gemm", 3, 3), failing("launch", 3, OUT_OF_MEMORY)])
def test_a_shortage_in_cublas_or_at_a_launch_is_replayed(model_dir, fault):
    simulate("4090", *train(model_dir)[:-1], execute=0, fail=fault, fail_in="micro_batch")
    assert len(events(model_dir, "oom")) == 1
    assert events(model_dir, "train")[-1]["step"] == 4


LARGE_UPDATES = "train={effective_batch_size: 40000, max_step: 1, memory_limit: 128MiB, batch_size: 40000}"


@pytest.mark.parametrize("nvml_error", [0, 3])
def test_the_allocators_shortage_is_recognised_also_where_nvml_refuses(tmp_path, nvml_error):
    simulate("4090", *TOY, LARGE_UPDATES, "--model_dir", tmp_path, "train", execute=0, nvml_error=nvml_error)
    assert events(tmp_path, "oom")


def test_a_shortage_while_mapping_saves_and_names_the_setting(model_dir):
    recipe = train(model_dir, "train={effective_batch_size: 40000, batch_size: 40000}")
    error = error_of(*recipe, fail=failing("map", 1, OUT_OF_MEMORY), fail_in="micro_batch")
    assert "PYTORCH_ALLOC_CONF=expandable_segments:False" in error
    assert "Step 2 is saved" in error


@pytest.mark.parametrize("settings", [{"rival_mib": 24400}, {"rival_mib": 24170}, {"fail": "cublas_create:1:1:1"}])
def test_a_gpu_that_is_full_from_the_start_says_so(model_dir, settings):
    error = error_of(*train(model_dir), **settings)
    assert error.startswith("error: the GPU is out of memory.")
    assert "nvidia-smi" in error


@pytest.mark.parametrize("capability", [61, 70])
def test_a_gpu_older_than_the_build_is_sent_to_the_cuda_12_build(capability):
    error = simulate("2060", "doctor", status=2, capability=capability).stderr
    assert "the CUDA 12 build" in error
    assert "again" not in error
    chosen_by_itself = run_on("2060", BINARY, "doctor", capability=capability)
    assert "warning: this runs on the CPU" in chosen_by_itself.stderr
    assert "the CUDA 12 build" in chosen_by_itself.stderr


def test_a_virtual_gpu_without_virtual_memory_gets_plain_segments():
    assert "expandable_segments:False" in simulate("4090", "doctor", virtual_memory=0).stdout


def test_a_driver_that_refuses_to_map_memory_names_the_setting():
    assert "PYTORCH_ALLOC_CONF=expandable_segments:False" in error_of("doctor", fail="map:1:1000:801")


def test_two_geforces_train_on_a_driver_for_cuda_12(tmp_path):
    arguments = [*TOY, "--model_dir", tmp_path, "train", "--num_gpus", 2]
    settings = {"count": 2, "driver": 12080}
    insisting = simulate("4090", *arguments, status=1, environment={"NCCL_CUMEM_HOST_ENABLE": "1"}, **settings).stderr
    assert "peer access is not supported" in insisting
    assert "NCCL_CUMEM_HOST_ENABLE=0" in insisting
    simulate("4090", *arguments, **settings)
    assert events(tmp_path, "train")[-1]["step"] == 3
