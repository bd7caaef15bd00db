"""Measures what fits in memory, and checks the search against a plain bisection, the estimate and a full epoch."""

import argparse
import json
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from workloads import Settings, command, events, raw_text, run, vocabulary_size

MIB = 1 << 20
UPDATE_TOKENS = 25000
# Model, limit in MiB, recomputation.
CASES = [
    ("TransformerTiny", 36, False), ("TransformerTiny", 48, False), ("TransformerTiny", 96, False),
    ("TransformerTiny", 64, True), ("tiny", 64, False), ("tiny", 128, False), ("tiny", 256, False), ("tiny", 80, True),
    ("tiny, post-norm, GELU", 160, False), ("small", 200, False), ("small", 400, False), ("small", 200, True),
    ("base", 1280, False),
]  # fmt: skip


def autotune(folder: Path, name: str, data: Settings, train: Settings, *arguments: str) -> Settings:
    settings = {"batch_size": 0, "effective_batch_size": UPDATE_TOKENS, **train}
    event: Settings = json.loads(run(command(folder, name, data, settings, "autotune", *arguments)).stdout)
    return event


def bisect(folder: Path, name: str, data: Settings, train: Settings) -> int:
    """To 1%, with each candidate tried alone in a process of its own."""
    fits, too_large = 100, UPDATE_TOKENS
    while too_large - fits > max(1, fits // 100):
        size = (fits + too_large) // 2
        try:
            autotune(folder, name, data, {**train, "batch_size_autotune_min": size, "batch_size_autotune_max": size})
            fits = size
        except RuntimeError as error:
            if "doesn't fit" not in str(error):
                raise
            too_large = size
    return fits


def train_an_epoch(folder: Path, name: str, data: Settings, train: Settings) -> int:
    """Returns the highest anonymous resident memory that was seen, in bytes."""
    settings = {"batch_size": 0, "effective_batch_size": UPDATE_TOKENS, "max_epochs": 1, **train}
    highest = 0
    with subprocess.Popen(command(folder, name, data, settings, "train"), stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            if found := re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                highest = max(highest, int(found[1]) * 1024)
            time.sleep(0.02)
    if process.returncode != 0:
        raise RuntimeError(f"training {name} ended with status {process.returncode}")
    for checkpoint in folder.glob("ckpt-*"):
        shutil.rmtree(checkpoint)
    return highest


def check_search(corpus: Path, scratch: Path, cases: list[tuple[str, int, bool]]) -> None:
    print("| Model | Limit, MiB | Trials | Largest | Bisection | Estimate | Replays | Retries | Resident, MiB |")
    print("|---|---|---|---|---|---|---|---|---|")
    for name, limit, recompute in cases:
        folder, data = scratch / str(vocabulary_size(name)), raw_text(corpus, name)
        train = {"memory_limit": f"{limit}MiB", "recompute": recompute}
        resident = train_an_epoch(folder, name, data, train)
        (search,) = events(folder, "autotune")
        replays = len(events(folder, "oom"))
        retries = sum(event["allocator_retries"] for event in events(folder, "train"))
        estimate = autotune(folder, name, data, train, "--predict")["largest"]
        figures = [limit, search["trials"], search["largest"], bisect(folder, name, data, train), estimate]
        row = [f"{figure:,}" for figure in [*figures, replays, retries, resident // MIB]]
        print("|", " | ".join([name + ", recomputing" * recompute, *row]), "|", flush=True)


def pairs_of_100_tokens(folder: Path, vocabulary: int, pairs: int = 400) -> Settings:
    """The target's 100 include its end token."""
    folder.mkdir()
    words = [f"w{i}" for i in range(vocabulary - 4)]
    (folder / "vocabulary").write_text("\n".join(["<blank>", "<s>", "</s>", *words]))
    (folder / "source").write_text(("w1 " * 100 + "\n") * pairs)
    (folder / "target").write_text(("w2 " * 99 + "\n") * pairs)
    files = {"train_features_file": "source", "train_labels_file": "target"}
    files |= {"source_vocabulary": "vocabulary", "target_vocabulary": "vocabulary"}
    return {key: str(folder / file) for key, file in files.items()}


def measure_capacity(scratch: Path) -> None:
    for name in ["small", "base"]:
        folder = scratch / name
        data = pairs_of_100_tokens(folder, vocabulary_size(name))
        for precision in ["float32", "float16"]:
            train: Settings = {"precision": precision, "recompute": False}
            low, high = (
                autotune(folder, name, data, {**train, "batch_size_autotune_max": size})["peak_bytes"]
                for size in (500, 1500)
            )
            print(
                f"{name}, {precision}: {(high - low) / 1000 / 1000:.0f} KB a token, from 500 to 1,500 tokens",
                flush=True,
            )
            for limit, recompute in [(300, False), (625, False), (625, True)] if name == "small" else []:
                event = autotune(folder, name, data, {**train, "memory_limit": f"{limit}MiB", "recompute": recompute})
                print(f"  in {limit} MiB, recompute {recompute}: largest {event['largest']}", flush=True)


def run_forum_cases(scratch: Path) -> None:
    """One real float16 update of 8,192 tokens on each side, as one micro-batch."""
    for name, vocabulary, limit in [("TransformerBig", 32000, "10GiB"), ("Transformer", 50000, "5GiB")]:
        folder = scratch / name
        data = pairs_of_100_tokens(folder, vocabulary, pairs=81)
        for side, words in [("source", 92), ("target", 91)]:
            with (folder / side).open("a") as file:
                file.write("w3 " * words + "\n")
        train = {"batch_size": 8192, "max_step": 1, "precision": "float16", "recompute": False, "memory_limit": limit}
        run(command(folder, name, data, train, "train"))
        (event,) = events(folder, "train")
        print(
            name,
            limit,
            {key: event[key] for key in ["target_tokens", "micro_batches", "skipped_updates", "peak_bytes"]},
            flush=True,
        )
        shutil.rmtree(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(dest="part", required=True)
    parts.add_parser("capacity")
    parts.add_parser("forum")
    search = parts.add_parser("search")
    search.add_argument("corpus", type=Path, help="a folder with train.en.gz and train.de.gz")
    search.add_argument("--models", nargs="+", help="only these")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.part == "capacity":
            measure_capacity(Path(scratch))
        elif options.part == "forum":
            run_forum_cases(Path(scratch))
        else:
            cases = [case for case in CASES if not options.models or case[0] in options.models]
            check_search(options.corpus, Path(scratch), cases)


if __name__ == "__main__":
    main()
