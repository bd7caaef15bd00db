"""The workers stage of gpu-check.sh: trains on one GPU and on all, and looks for stray contexts. Prints Markdown."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gpu_runs import arguments, generate, log_only_on_the_simulator
from workloads import Settings, command, events, run, tokens_per_second

Holdings = dict[tuple[int, str], str]  # The memory, by process and GPU.


def query(what: str) -> list[list[str]]:
    return [line.split(", ") for line in run(["nvidia-smi", what, "--format=csv,noheader"]).stdout.splitlines()]


def holdings() -> Holdings:
    return {(int(pid), gpu): size for pid, gpu, size in query("--query-compute-apps=pid,gpu_uuid,used_memory")}


def strays(held: Holdings, own_gpus: dict[int, str | None]) -> list[str]:
    """`own_gpus` has the job's processes. The launcher's GPU is None."""
    return [
        f"process {pid} holds {size} on {gpu}, which is not its GPU"
        for (pid, gpu), size in sorted(held.items())
        if own_gpus.get(pid, gpu) != gpu
    ]


def train_watching(line: list[str], log: Path, gpus: list[str]) -> list[str]:
    """Returns what is wrong with the GPUs' memory. Without gpus, only trains."""
    held: Holdings = {}
    listed = ["env", f"CUDA_VISIBLE_DEVICES={','.join(gpus)}"]
    with log.open("w") as output, subprocess.Popen([*listed, *line], stderr=output) as process:
        while process.poll() is None:
            held |= holdings() if gpus else {}
            time.sleep(0.2)
    if process.returncode != 0:
        raise RuntimeError(log.read_text()[-2000:])
    if not gpus:
        return []
    pids = [int(pid) for pid in re.findall(r"^Worker \d+: +process (\d+)", log.read_text(), re.MULTILINE)]
    own_gpus: dict[int, str | None] = {process.pid: None, **dict(zip(pids or [process.pid], gpus, strict=True))}
    if not any(pid in own_gpus for pid, _ in held):
        print("nvidia-smi shows none of the job's processes, as in a container, so stray contexts were NOT checked.\n")
    return strays(held, own_gpus)


def check(binary: Path, logs: Path, device: str, scratch: Path) -> list[str]:
    gpus = [uuid for (uuid,) in query("--query-gpu=uuid")] if device == "cuda" else []
    if len(gpus) == 1:
        print("With one GPU, NCCL ran only in the tests stage, and no exchange between GPUs was checked.")
        return []
    name, pairs, update, steps = ("base", 60000, 25000, 10) if gpus else ("tiny", 1000, 400, 2)
    data = generate(scratch, pairs)
    settings: Settings = {"batch_size": 0, "effective_batch_size": update, "precision": "auto"}
    settings |= {"max_step": 3 * steps, "save_summary_steps": steps}
    problems, rows, pairs_seen = [], [], set()
    for count in sorted({1, len(gpus) or 2}):
        folder = scratch / str(count)
        options = ["train", "--num_gpus" if gpus else "--num_workers", str(count)]
        line = command(folder, name, data, settings, *options, binary=binary, device=device)
        problems += train_watching(line, logs / f"workers-{count}.log", gpus[:count])
        reports = events(folder, "train")
        pairs_seen.add(tuple(event["pairs_checksum"] for event in reports))
        sizes = " + ".join(f"{event['batch_size']:,}" for event in events(folder, "autotune"))
        differing = sum(event["differing"] for event in events(folder, "weights_check"))
        rows.append(
            f"| {count} | {sizes} | {tokens_per_second(folder):,.0f} | {reports[-1]['loss']:.4f} | {differing} |"
        )
    print(
        f"| Workers, {name} | Searched batches | Tokens/s | Last loss | Unequal weights |", "|---" * 5 + "|", sep="\n"
    )
    print(*rows, "", sep="\n")
    return problems + ["the runs trained on different pairs"] * (len(pairs_seen) > 1)


def main() -> int:
    options = arguments(__doc__).parse_args()
    log_only_on_the_simulator()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            problems = check(options.binary, options.logs, options.device, Path(scratch))
    except RuntimeError as error:
        problems = str(error).splitlines()
    if problems:
        print("\nFAILED:\n", *problems, sep="\n    ")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
