"""Training with the optimizer's state, and the gradients, in the host's memory."""

import json
import re

import pytest
from conftest import BINARY, REPO, events
from jobs import assert_same_training, mpiexec
from simulator import BUILD, TOY, read_trace, simulate
from test_main_job import first_lines

EIGHT_BYTES = "train={master_weights: bfloat16, optimizer_state: 8bit}"
RECIPE = [
    *TOY,
    "model={num_layers: 2, dropout: 0.1}",
    "params.optimizer_params.global_clipnorm=1",
    "train.precision=auto",
]
RECIPE += ["train={batch_size: 50, effective_batch_size: 100}"]
# Late in the backward of the second micro-batch, when the host has sums of both.
LATE_SHORTAGE = {"fail": "gemm:130:130:3", "fail_in": "micro_batch"}
# 50 million weights, for runs that compute nothing.
LARGE = [*TOY, "model={num_layers: 6, num_units: 512, num_heads: 8, ffn_inner_dim: 2560}", "train.precision=auto"]
LARGE += ["train={batch_size: 0, effective_batch_size: 8000, max_step: 2, save_checkpoints_steps: 2}"]


def train(folder, *settings, gpu="4090", recipe=RECIPE, options=(), **more):
    return simulate(gpu, *recipe, *settings, "--model_dir", folder, "train", *options, **more).stderr


def saved(folder, step=3):
    return {file.name: file.read_bytes() for file in (folder / f"ckpt-{step}").glob("*.safetensors")}


@pytest.mark.parametrize("optimizer", ["Adam", "Muon"])
@pytest.mark.parametrize(("gpu", "method"), [("4090", "train.moving_average_decay=0.9"), ("2060", EIGHT_BYTES)])
def test_each_level_has_the_losses_of_none_across_a_replay_and_a_resume(tmp_path, gpu, method, optimizer):
    settings = [method, f"params.optimizer={optimizer}", "train.max_step=4"]
    assert "Offloading" not in train(tmp_path / "none", *settings, gpu=gpu)
    for first, second in [("optimizer", "gradients"), ("gradients", "optimizer")]:
        log = train(tmp_path / first, *settings, f"train={{offload: {first}, max_step: 2}}", gpu=gpu)
        assert ("and the gradients take" in log) == (first == "gradients")
        assert re.search(r"Offloading:  the optimizer's state .* of RAM", log)
        train(tmp_path / first, *settings, f"train.offload={second}", gpu=gpu, **LATE_SHORTAGE)
        assert [(event["step"], event["phase"]) for event in events(tmp_path / first, "oom")] == [(3, "backward")]
        assert_same_training(tmp_path / first, tmp_path / "none", tolerance=1e-3 if method == EIGHT_BYTES else 1e-4)


@pytest.mark.parametrize("optimizer", ["Adam", "Muon"])
def test_in_8_bytes_the_checkpoints_are_the_same_bytes_also_without_pinned_memory(tmp_path, optimizer):
    settings = [EIGHT_BYTES, f"params.optimizer={optimizer}", "params.optimizer_params.global_clipnorm=null"]
    train(tmp_path / "none", *settings)
    train(tmp_path / "optimizer", *settings, "train.offload=optimizer")
    assert "no pinned memory" in train(tmp_path / "gradients", *settings, "train.offload=gradients", pinned_kib=16)
    assert saved(tmp_path / "optimizer") == saved(tmp_path / "gradients") == saved(tmp_path / "none")


@pytest.mark.parametrize("optimizer", ["Adam", "Muon"])
@pytest.mark.parametrize("method", ["train.moving_average_decay=0.9", EIGHT_BYTES])
def test_two_gpus_at_their_own_levels_have_the_losses_of_one(tmp_path, method, optimizer):
    settings = [method, f"params.optimizer={optimizer}", "train.max_step=2"]
    train(tmp_path / "one", *settings)
    for levels in [("gradients", "none"), ("optimizer", "gradients")]:
        folder = tmp_path / levels[0]
        on_gpu = ["env", "GPU_SIM_COUNT=2", "OMP_NUM_THREADS=1", BUILD / "simulator/with-gpu", "4090", BINARY]
        command = [*on_gpu, "--device", "cuda", "--model_dir", folder, *RECIPE, *settings]
        log = mpiexec(*([*command, f"train.offload={level}", "train"] for level in levels))
        assert "VIOLATION" not in log
        assert f"for worker {levels.index('gradients')}, the optimizer's state and the gradients" in log
        assert_same_training(folder, tmp_path / "one", tolerance=1e-3 if method == EIGHT_BYTES else 1e-4)


def test_the_moving_average_is_evaluated_from_the_host(tmp_path):
    settings = [
        "train.moving_average_decay=0.9",
        "eval.steps=2",
        "train.stages=[{step: 0, freeze_layers: [encoder]}, {step: 2}]",
    ]
    for side, name in [("features", "src"), ("labels", "tgt")]:
        settings += [f"data.eval_{side}_file={first_lines(REPO / f'data/valid.{name}', 3, tmp_path / name, open)}"]
    for level in ("none", "gradients"):
        train(tmp_path / level, *settings, f"train.offload={level}", options=["--with_eval"])
    assert_same_training(tmp_path / "gradients", tmp_path / "none")
    found, expected = ([event["loss"] for event in events(tmp_path / each, "eval")] for each in ("gradients", "none"))
    assert len(found) == 2
    assert found == pytest.approx(expected, rel=1e-4)
    assert "Offloaded to RAM" in (tmp_path / "gradients/report.html").read_text()


@pytest.mark.parametrize(
    ("call", "where", "found"),
    [
        (
            "stream_wait",
            "send_gradients",
            r"a race between streams: a copy on stream 2 reads memory that .* on stream 0",
        ),
        ("stream_wait", "optimizer", "a race between streams"),
        (
            "event_sync",
            "free_buffer",
            r"a race between streams: .* on stream 0 overwrites memory that a copy on stream 2",
        ),
        ("event_sync", "offloaded_step", "the host changed pinned memory"),
    ],
)
def test_a_dropped_event_is_caught(tmp_path, call, where, found):
    log = train(tmp_path, "train.offload=gradients", status=1, drop=call, fail_in=where)
    assert re.search(f"VIOLATION: {found}", log)


def predict(folder, *settings, options=(), status=0):
    result = simulate(
        "4090", *LARGE, *settings, "--model_dir", folder, "autotune", "--predict", *options, execute=0, status=status
    )
    return json.loads(result.stdout), result.stderr


@pytest.mark.parametrize(("limit", "level"), [("1200MiB", "none"), ("640MiB", "optimizer"), ("400MiB", "gradients")])
def test_the_search_takes_the_least_level_and_the_prediction_counts_its_bytes(tmp_path, limit, level):
    predicted, _ = predict(tmp_path, f"train.memory_limit={limit}")
    train(tmp_path, f"train.memory_limit={limit}", recipe=LARGE, execute=0, trace=tmp_path / "trace")
    (found,) = events(tmp_path, "autotune")
    assert found["offload"] == predicted["offload"] == level
    assert found["host_bytes"] == predicted["host_bytes"]
    assert found["batch_size"] >= 2048
    ranges = read_trace(tmp_path / "trace").ranges
    assert ranges["update"][-1].count("bus") == pytest.approx(predicted["bus_bytes"], rel=0.02, abs=2e5)
    # The GPU's stream waits only for the batch's three uploads, and the host only for a place in the ring.
    assert all(each.calls["stream_wait", "0"] == 3 for each in ranges["micro_batch"])
    waits = [sum(each.count("sync") for each in ranges[name]) for name in ("micro_batch", "free_buffer")]
    assert (waits[0] > 0) == (level == "gradients")
    assert all(each.count("sync") == each.calls["waits_in", "free_buffer"] for each in ranges["micro_batch"])


def test_each_stage_has_its_own_level(tmp_path):
    frozen = "freeze_layers: [encoder, decoder/layers]"
    stages = f"train.stages=[{{step: 0, {frozen}}}, {{step: 1}}, {{step: 2, {frozen}}}]"
    train(tmp_path, stages, "train={memory_limit: 440MiB, max_step: 3}", recipe=LARGE, execute=0)
    assert [event["offload"] for event in events(tmp_path, "autotune")] == ["none", "gradients", "none"]


def test_too_little_ram_is_refused_before_it_is_taken_with_what_would_fit(tmp_path):
    huge = "model={num_layers: 48, num_units: 8192, num_heads: 64, ffn_inner_dim: 65536}"  # It would take 2 TB.
    log = train(tmp_path, huge, "train.offload=gradients", recipe=LARGE, execute=0, status=2)
    assert re.search(r"train.offload: gradients needs [\d.]+ GiB of RAM, and only [\d.]+ GiB can be spared", log)

    shape = "model={num_layers: 24, num_units: 1024, num_heads: 16, ffn_inner_dim: 8192}"
    _, log = predict(tmp_path, shape, options=["--memory", "6GiB", "--host_memory", "12GiB"], status=2)
    assert re.search(r"more free RAM: with offloading it needs .*, and 16\.\d+ GiB of RAM, of which only 9.00 GiB", log)
    assert re.search(r"master_weights=bfloat16 train.optimizer_state=8bit needs .*, and 6\.\d+ GiB of RAM", log)
    assert "- --set train.optimizer_state=8bit" not in log
    _, log = predict(
        tmp_path, shape, "train.offload=none", options=["--memory", "6GiB", "--host_memory", "32GiB"], status=2
    )
    assert "- --set train.offload=auto needs" in log
