"""Offloading at real sizes, on the simulator with --log-only: what the search finds, and an estimate of the time.
The host's part is real, so it needs 20 GB of RAM and nothing else running."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import gpu_trace
from large_models import EIGHT_BYTES, write_config
from workloads import REPO, Settings, events

SIMULATE = REPO / "scripts/simulate-gpu.sh"
BUS_BYTES_PER_SECOND = 12e9
FLOPS_PER_SECOND = 0.86 * 25.5e12  # An RTX 3060's GEMMs. Leaving out its other kernels only raises the ratio.
UPDATE = 8192
# The model, the method, and the GiB of the GPU and of the RAM.
ROWS = [
    ("NLLB-600M", [], 6, 16),
    ("NLLB-1.3B, trimmed", EIGHT_BYTES, 6, 16),
    ("NLLB-1.3B", EIGHT_BYTES, 6, 16),
    ("NLLB-3.3B, trimmed", EIGHT_BYTES, 8, 32),
]


def simulated(scratch: Path, name: str, gpu: str, gibibytes: int, *settings: str) -> list[str]:
    """It leaves 1 GiB for the driver and the desktop."""
    line = ["env", f"GPU_SIM_MIB={1024 * gibibytes}", str(SIMULATE), "--log-only", "--trace", str(scratch / "trace")]
    line += [gpu, "--device", "cuda", "--config", str(write_config(scratch, name)), "--set", *settings]
    return [*line, f"train.memory_limit={gibibytes - 1}GiB", "--model_dir", tempfile.mkdtemp(dir=scratch)]


def with_peak_memory(line: list[str]) -> tuple[Settings, int]:
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read() if process.stdout else b""
        return json.loads(output), os.wait4(process.pid, 0)[2].ru_maxrss * 1024


def sizes(scratch: Path) -> None:
    print("| Model | Method | GPU | RAM | Level | Tokens | `--predict` | In RAM, GiB | The process's peak, GiB |")
    print("|---" * 9 + "|")
    for name, method, gpu_size, ram_size in ROWS:
        for gpu in ("2060", "3060"):
            line = [*simulated(scratch, name, gpu, gpu_size, "train.effective_batch_size=25000", *method), "autotune"]
            predicted, _ = with_peak_memory([*line, "--predict", "--host_memory", f"{ram_size}GiB"])
            found, peak = with_peak_memory(line)
            deviation = predicted["batch_size"] / found["batch_size"] - 1
            print(
                f"| {name} | {'8 bytes' if method else 'Exact'} | RTX {gpu}, {gpu_size} GB | {ram_size} GB |",
                f"{found['offload']} | {found['batch_size']:,} | {deviation:+.1%} |",
                f"{found['host_bytes'] / 2**30:.1f} | {peak / 2**30:.1f} |",
                flush=True,
            )


@dataclass
class Seconds:
    """What each of the three would take alone."""

    gpu: float
    bus: float
    host: float

    @staticmethod
    def of(traced: gpu_trace.Range, host_microseconds: int) -> "Seconds":
        gpu, bus = traced.count("flops") / FLOPS_PER_SECOND, traced.count("bus") / BUS_BYTES_PER_SECOND
        return Seconds(gpu, bus, host_microseconds / 1e6)


def second_update(scratch: Path, line: list[str]) -> tuple[list[Seconds], Seconds, str]:
    """Its micro-batches, its step, and the level."""
    folder = Path(line[-1])
    with subprocess.Popen([*line, "train"], stderr=subprocess.DEVNULL) as process:
        while not (folder / "metrics.jsonl").exists() or len(events(folder, "train")) < 3:
            if process.poll() is not None:
                raise RuntimeError(f"the run ended with status {process.returncode}")
            time.sleep(0.2)
        process.kill()  # It would save 5 GB.
    ranges = gpu_trace.read(scratch / "trace").ranges
    first, second = (event["micro_batches"] for event in events(folder, "train")[:2])
    micro_batches = ranges["micro_batch"][first : first + second]
    if any(each.count("sync") != each.calls["waits_in", "free_buffer"] for each in micro_batches):
        raise RuntimeError("a micro-batch waited for something other than a free buffer")
    step = ranges["optimizer"][1]
    level = events(folder, "autotune")[0]["offload"]
    return (
        [Seconds.of(each, each.host_microseconds) for each in micro_batches],
        Seconds.of(step, step.host_microseconds),
        level,
    )


def estimate(scratch: Path) -> None:
    """Copies overlap only backward, which has at least two thirds of a micro-batch's GEMMs. In the step, nothing is
    taken to overlap."""
    print("| Model | Settings | GPU | Level | Micro-batches | GEMMs, s | Bus, s | Host, s | Update, s | Their sum, s |")
    print("|---" * 10 + "|")
    cases = [
        ("NLLB-1.3B", "8 bytes", EIGHT_BYTES),
        ("NLLB-1.3B", "8 bytes, Muon", [*EIGHT_BYTES, "params.optimizer=Muon"]),
    ]
    for name, label, settings in [*cases, ("NLLB-600M", "Exact", [])]:
        for size in (12, 6):
            line = simulated(scratch, name, "3060", size, f"train.effective_batch_size={UPDATE}", *settings)
            batches, step, level = second_update(scratch, line)
            gpu, bus, host = (sum(getattr(each, part) for each in [*batches, step]) for part in ("gpu", "bus", "host"))
            update = sum(each.gpu / 3 + max(2 * each.gpu / 3, each.bus, each.host) for each in batches)
            update += step.gpu + step.bus + step.host
            print(
                f"| {name} | {label} | {size} GB | {level} | {len(batches)} | {gpu:.2f} | {bus:.2f} | {host:.2f} |",
                f"{update:.2f} | {gpu + bus + host:.2f} |",
                flush=True,
            )


def main() -> None:
    tables = {"sizes": sizes, "estimate": estimate}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    with tempfile.TemporaryDirectory() as name:
        tables[parser.parse_args().table](Path(name))


if __name__ == "__main__":
    main()
