"""The simulator itself: programs with known answers, and faults planted in our own code."""

import re
import subprocess

import pytest
from conftest import REPO
from simulator import BUILD, EXACT_BOUNDS, TOY, read_trace, run_on, simulate


@pytest.mark.parametrize(
    ("control", "settings"),
    [
        ("arithmetic", {}),
        ("tensor_cores", {}),
        ("attention", {}),
        ("threads", {}),
        ("threads", {"reverse_warps": 1, "reverse_blocks": 1}),
        ("faults", {}),
        ("faults", {"reverse_blocks": 1}),
        ("refusals", {"mib": 12288}),
        ("refusals", {"mib": 12288, "execute": 0}),
    ],
)
def test_a_control_gives_its_known_answers(control, settings):
    assert "ok: " in run_on("4090", BUILD / f"simulator/control_{control}", **settings).stdout


def test_the_order_of_streams_is_checked_and_a_stray_context_shows(tmp_path):
    program, trace = BUILD / "simulator/control_streams", tmp_path / "trace"
    run_on("4090", program, count=3, trace=trace, environment={"CUDA_VISIBLE_DEVICES": "2,0"})
    assert read_trace(trace).contexts == [2, 0]


def test_the_interpreter_knows_every_instruction_of_our_kernels(tmp_path):
    for source in (REPO / "src/backend/cuda").glob("*.cu"):
        compile_to_ptx(source, tmp_path / f"{source.stem}.ptx")
    gaps = subprocess.check_output([BUILD / "bin/ptx_gaps", *tmp_path.iterdir()], text=True)
    assert re.fullmatch(r"([1-9]\d*) of \1 kernels are complete\n", gaps)


def compile_to_ptx(source, ptx):
    cache = (BUILD / "CMakeCache.txt").read_text()
    nvcc, host = (re.search(rf"^CMAKE_{name}_COMPILER:\w+=(.*)", cache, re.MULTILINE)[1] for name in ("CUDA", "CXX"))
    options = ["-ccbin", host, "-std=c++17", "-arch=compute_89", "-ptx", "-I", REPO / "src"]
    subprocess.run([nvcc, *options, source, "-o", ptx], check=True)


def doctor_with_changed_norm(folder, right, wrong):
    source = (REPO / "src/backend/cuda/layer_norm.cu").read_text()
    assert source.count(right) == 1
    (folder / "planted.cu").write_text(source.replace(right, wrong))
    compile_to_ptx(folder / "planted.cu", folder / "planted.ptx")
    log = simulate("4090", "doctor", status=1, extra_ptx=folder / "planted.ptx", environment=EXACT_BOUNDS).stderr
    assert "NMT_TRAIN_PORTABLE=norm" in log
    return log


def test_a_write_past_the_end_of_a_tensor_is_caught(tmp_path):
    log = doctor_with_changed_norm(tmp_path, "store(norm.output, row,", "store(norm.output, row + 1,")
    assert re.search(r"VIOLATION: .* out of bounds\n  at: st\..*\n.*\n  of .*normalize_rows<", log)


def test_a_missing_barrier_is_caught(tmp_path):
    log = doctor_with_changed_norm(tmp_path, "__syncthreads();", "")
    assert re.search(r"VIOLATION: a race in shared memory.*\n.*\n.*\n  of .*normalize_rows<", log)


def test_a_missing_event_between_the_upload_and_its_reader_is_caught(tmp_path):
    log = simulate("4090", *TOY, "--model_dir", tmp_path, "train", status=1, drop="stream_wait").stderr
    assert re.search(r"VIOLATION: a race between streams: .* on stream 0 reads memory that a copy on stream 1", log)


def test_a_missing_wait_for_the_loss_is_caught(tmp_path):
    log = simulate("4090", *TOY, "--model_dir", tmp_path, "train", status=1, drop="event_sync").stderr
    assert "step 1" in log
    assert "diverged" in log
