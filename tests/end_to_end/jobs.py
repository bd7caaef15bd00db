"""Running and watching a job of several workers."""

import re
import subprocess
import time
from pathlib import Path

import pytest
from conftest import BINARY, REPO, SMALL_DEMO, events

MPIEXEC = BINARY.with_name("mpiexec")
RECIPE = [
    *SMALL_DEMO,
    "model={dropout: 0.1, attention_dropout: 0.1, ffn_dropout: 0.1}",
    "params={learning_rate: 0.002, decay_params: {warmup_steps: 1}, maximum_decoding_length: 12}",
    "train={max_step: 10, save_summary_steps: 1, save_checkpoints_steps: 5, moving_average_decay: 0.9}",
]
ENDLESS = ["train={max_step: 1000000, worker_timeout: 5}"]


def worker(model_dir, *settings, options=(), environment=()):
    return ["env", *environment, BINARY, *RECIPE, *settings, "--model_dir", model_dir, "train", *options]


def mpiexec(*workers, status=0):
    """Each worker may have a command of its own."""
    words = [word for command in workers for word in (":", "-n", "1", *command)][1:]
    result = subprocess.run([MPIEXEC, *words], cwd=REPO, capture_output=True, text=True, timeout=120, check=False)
    assert result.returncode == status, result.stderr + result.stdout
    return result.stderr


def assert_same_training(model_dir, reference, tolerance=1e-4):
    ours, theirs = events(model_dir, "train"), events(reference, "train")
    for field in ("step", "pairs", "pairs_checksum", "target_tokens", "learning_rate"):
        assert [event[field] for event in ours] == [event[field] for event in theirs], field
    assert [event["loss"] for event in ours] == pytest.approx([event["loss"] for event in theirs], rel=tolerance)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def processes_naming(folder):
    def command_of(process):
        try:
            return (process / "cmdline").read_bytes()
        except OSError:
            return b""

    return [int(process.name) for process in Path("/proc").glob("[0-9]*") if bytes(folder) in command_of(process)]


class Job:
    """Entered once it has saved a checkpoint."""

    def __init__(self, command, model_dir):
        self.model_dir, self.log_file = model_dir, model_dir.with_suffix(".log")
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen(command, cwd=REPO, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def __enter__(self):
        wait_until(lambda: any(self.model_dir.glob("ckpt-*")) or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()
        self.pids = [int(pid) for pid in re.findall(r"^Worker \d+: +process (\d+)", self.log(), re.MULTILINE)]
        return self

    def __exit__(self, *_):
        left = processes_naming(self.model_dir)
        subprocess.run(["kill", "-KILL", *map(str, left)], capture_output=True, check=False)
        self.process.wait()

    def log(self):
        return self.log_file.read_text()

    def wait(self, seconds=30):
        status = self.process.wait(seconds)
        wait_until(lambda: not processes_naming(self.model_dir), seconds)
        return status

    def last_step(self):
        return max(int(path.name.removeprefix("ckpt-")) for path in self.model_dir.glob("ckpt-*"))
