"""Trains on generated corpora of growing size: preparation time, anonymous memory, resume time, waiting for data."""

import argparse
import itertools
import random
import shutil
import string
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from workloads import command, events

STEPS = 60
TRAIN = {"batch_size": 4096, "save_summary_steps": 1}
PHASES = {"Learning subwords": "subwords", "Tokenizing": "tokenizing", "Corpus:": "training"}


def generate(folder: Path, pairs: int) -> None:
    """Three phrases a line, of words whose frequencies follow Zipf's law: 15 words a side, on average."""
    rng = random.Random(1)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 9))) for _ in range(30_000)]
    frequencies = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    phrases = [" ".join(rng.choices(words, cum_weights=frequencies, k=rng.randint(1, 9))) for _ in range(50_000)]
    with (folder / "source").open("w") as source, (folder / "target").open("w") as target:
        for start in range(0, pairs, 100_000):
            columns = (rng.choices(phrases, k=min(100_000, pairs - start)) for _ in range(3))
            text = "\n".join(map(" ".join, zip(*columns, strict=True))) + "\n"
            source.write(text)
            target.write(text.upper())


def watch(arguments: list[str]) -> tuple[dict[str, float], dict[str, int]]:
    """When each phase began, and its highest anonymous memory in bytes."""
    start, began, peaks = time.monotonic(), {"checking": 0.0}, dict[str, int]()
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:

        def follow_log() -> None:
            for line in process.stderr or []:
                for prefix, phase in [*PHASES.items(), ("step ", "first step done")]:
                    if line.startswith(prefix):
                        began.setdefault(phase, time.monotonic() - start)

        follower = threading.Thread(target=follow_log)
        follower.start()
        while process.poll() is None:
            phase = list(began)[-1].replace("first step done", "training")
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                if line.startswith("RssAnon"):
                    peaks[phase] = max(peaks.get(phase, 0), int(line.split()[1]) * 1024)
            time.sleep(0.02)
        follower.join()
    if process.returncode != 0:
        raise RuntimeError(f"{arguments} ended with status {process.returncode}")
    return began, peaks


def measure(folder: Path, pairs: int) -> str:
    generate(folder, pairs)
    data = {
        "train_features_file": str(folder / "source"),
        "train_labels_file": str(folder / "target"),
        "subwords": {"vocab_size": 8000},
        "filters": {"duplicates": True},
    }
    run = folder / "run"
    began, peaks = watch(command(run, "TransformerTiny", data, TRAIN | {"max_step": STEPS}, "train"))
    resumed, _ = watch(command(run, "TransformerTiny", data, TRAIN | {"max_step": STEPS + 1}, "train"))
    steps = events(run, "train")
    waiting = sum(event["data_wait_seconds"] for event in steps) / sum(event["seconds"] for event in steps)
    cache = sum(path.stat().st_size for path in (run / "corpus-cache").iterdir())
    shutil.rmtree(run)
    times = [began["subwords"], began["tokenizing"] - began["subwords"], began["training"] - began["tokenizing"]]
    cells = [
        f"{pairs:,}",
        " + ".join(f"{seconds:.0f}" for seconds in times),
        " / ".join(f"{peaks[phase] / 1e6:,.0f}" for phase in PHASES.values()),
        f"{cache / 1e6:,.0f}",
        f"{resumed['first step done']:.1f}",
        f"{waiting:.2%}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", nargs="*", type=int, default=[1_000_000, 10_000_000])
    options = parser.parse_args()
    print("| Pairs | Checking + subwords + tokenizing, s | Anonymous MB: subwords / tokenizing / training ", end="")
    print("| Cache, MB | Resume, to the end of its first step, s | Waiting for data |\n|---|---|---|---|---|---|")
    for pairs in options.pairs:
        with tempfile.TemporaryDirectory() as folder:
            print(measure(Path(folder), pairs), flush=True)


if __name__ == "__main__":
    main()
