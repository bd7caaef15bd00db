"""A job never hangs, leaves no process behind, and keeps its checkpoints."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import REPO, events, lines_of, run
from jobs import ENDLESS, MPIEXEC, RECIPE, Job, wait_until, worker


def local_job(tmp_path, *settings):
    return Job(worker(tmp_path / "run", *ENDLESS, *settings, options=["--num_workers", "3"]), tmp_path / "run")


def assert_resumes_alone(job):
    step = job.last_step()
    log = run(*RECIPE, f"train.max_step={step + 2}", "--model_dir", job.model_dir, "train").stderr
    assert f"ckpt-{step}', step {step}" in log
    assert [event["step"] for event in events(job.model_dir, "train")] == list(range(1, step + 3))


@pytest.mark.parametrize(
    ("rank", "fate", "message"),
    [(1, signal.SIGKILL, "error: worker 1 (process"), (0, signal.SIGSTOP, "nothing from worker 0 for")],
)
def test_a_dead_or_frozen_worker_is_named(tmp_path, rank, fate, message):
    with local_job(tmp_path) as job:
        os.kill(job.pids[rank], fate)
        assert job.wait() == 1
        assert message in job.log()
    assert_resumes_alone(job)


def test_a_worker_that_hangs_while_its_heart_beats_is_named(tmp_path):
    with local_job(tmp_path) as job:
        os.mkfifo(tmp_path / "pipe")  # Opening it waits for ever, as on a dead disk.
        (tmp_path / "pipe").rename(job.model_dir / "metrics.jsonl")
        assert job.wait() == 1
        assert "worker 0 has made no progress" in job.log()


def test_a_signal_to_the_launcher_or_to_one_worker_saves_and_stops_all(tmp_path):
    for name, number in [("launcher", signal.SIGINT), ("worker", signal.SIGTERM)]:
        (tmp_path / name).mkdir()
        with local_job(tmp_path / name) as job:
            os.kill(job.process.pid if name == "launcher" else job.pids[2], number)
            assert job.wait() == 128 + number
            assert f"Stopped at step {job.last_step()} " in job.log()
            assert "error" not in job.log()


def test_no_worker_outlives_a_killed_launcher(tmp_path):
    with local_job(tmp_path) as job:
        job.process.kill()
        assert job.wait() == -signal.SIGKILL


def test_a_job_on_one_machine_opens_no_network_socket(tmp_path):
    with local_job(tmp_path) as job:
        opened = {
            os.readlink(path) for pid in [job.process.pid, *job.pids[1:]] for path in Path(f"/proc/{pid}/fd").iterdir()
        }
        tables = [Path("/proc/net", name) for name in ("tcp", "tcp6", "udp", "udp6")]
        rows = [row for table in tables if table.exists() for row in lines_of(table)[1:]]
        assert any(name.startswith("socket:") for name in opened)
        assert not opened & {f"socket:[{row.split()[9]}]" for row in rows}


def test_an_evaluation_longer_than_the_timeout_is_no_stall(tmp_path):
    for side in ("src", "tgt"):  # Only worker 1 has lines, so the other waits all the while.
        (tmp_path / side).write_text("".join(f"\n{line}\n" for line in lines_of(REPO / f"data/valid.{side}")))
    settings = [f"data={{eval_features_file: {tmp_path / 'src'}, eval_labels_file: {tmp_path / 'tgt'}}}"]
    settings += ["train={max_step: 1, worker_timeout: 3, memory_limit: null}", "eval={batch_size: 200}"]
    for length in (130, 260, 520):  # A fast machine needs longer translations to outlast the timeout.
        decoding = f"params={{beam_width: 8, minimum_decoding_length: {length}, maximum_decoding_length: {length}}}"
        folder = tmp_path / str(length)
        log = run(
            *RECIPE, *settings, decoding, "--model_dir", folder, "train", "--with_eval", "--num_workers", 2
        ).stderr
        assert len(lines_of(folder / "eval/predictions.txt.1")) == 400
        minutes, seconds = re.search(r"Evaluation.*\((?:(\d+)m)?([\d.]+)s\)", log).groups("0")
        if took_longer := 60 * int(minutes) + float(seconds) > 3:
            break
    assert took_longer


@pytest.fixture
def two_machines(tmp_path):
    """Two network namespaces with a cable between them. Gives their names, and mpiexec's words for a job on both."""
    names = [f"nmt-{os.getpid()}-{side}" for side in "ab"]
    if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", names[0]], check=False).returncode != 0:
        pytest.skip("network namespaces need iproute2 and root")
    try:
        ip("netns", "add", names[1])
        ip("link", "add", "cable", "netns", names[0], "type", "veth", "peer", "cable", "netns", names[1])
        for number, name in enumerate(names, 1):
            ip("-n", name, "address", "add", f"192.0.2.{number}/24", "dev", "cable")
            ip("-n", name, "link", "set", "cable", "up")
            ip("-n", name, "link", "set", "lo", "up")
        # The kernel may take a second to report the carrier, and until then MPICH would choose the loopback.
        wait_until(lambda: all("state UP" in ip("-n", name, "link", "show", "cable") for name in names))
        remote_shell = tmp_path / "remote-shell"
        remote_shell.write_text(f'#!/bin/sh\nshift\nexec ip netns exec {names[1]} sh -c "exec $*"\n')
        remote_shell.chmod(0o755)
        launcher = ["-launcher", "rsh", "-launcher-exec", remote_shell, "-iface", "cable"]
        # The two share a kernel, so UCX would find its way to shared memory.
        hosts = ["-genv", "UCX_SHM_DEVICES", "none", "-hosts", "192.0.2.1,192.0.2.2", "-n", "2"]
        yield names, ["ip", "netns", "exec", names[0], MPIEXEC, *launcher, *hosts]
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], check=False)


def ip(*words):
    return subprocess.run(["ip", *words], check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("fault", ["kill", "cut"])
def test_a_job_across_a_network_ends_on_a_fault_and_resumes_alone(two_machines, tmp_path, fault):
    names, mpiexec = two_machines
    with Job([*mpiexec, *worker(tmp_path / "run", *ENDLESS, options=["--horovod"])], tmp_path / "run") as job:
        assert [ip("netns", "identify", str(pid)).strip() for pid in job.pids] == names
        sent = int(ip("netns", "exec", names[1], "cat", "/sys/class/net/cable/statistics/tx_bytes"))
        assert sent > 5 * (job.model_dir / "ckpt-5/model.safetensors").stat().st_size / 2
        has_libfabric = "libfabric" in Path(f"/proc/{job.pids[0]}/maps").read_text()
        start = time.monotonic()
        if fault == "kill":
            os.kill(job.pids[1], signal.SIGKILL)
        else:
            ip("-n", names[1], "link", "set", "cable", "down")
        assert job.wait() != 0
        wait_until(lambda: not any(ip("netns", "pids", name) for name in names), 30)
        print(f"{fault}: all processes were gone after {time.monotonic() - start:.1f} s")
        assert ("error: worker 1 (process" if fault == "kill" else "nothing from worker") in job.log()
        assert not has_libfabric or "worker 0 (process" not in job.log()  # Through UCX, MPICH may crash there.
    assert_resumes_alone(job)
