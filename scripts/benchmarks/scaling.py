"""Times one one-thread worker against two on the workload "small", in turn."""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

from workloads import command, raw_text, run, tokens_per_second

SETTINGS = {"batch_size": 2048, "max_step": 20, "save_summary_steps": 5}


def speed(corpus: Path, folder: Path, workers: int) -> float:
    options = ["--intra_op_parallelism_threads", "1", "train", "--num_workers", str(workers)]
    run(command(folder, "small", raw_text(corpus, "small"), SETTINGS, *options))
    shutil.rmtree(folder / f"ckpt-{SETTINGS['max_step']}")
    return tokens_per_second(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("multi30k", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(options.rounds):
            one, two = (speed(options.multi30k, Path(folder), workers) for workers in (1, 2))
            ratios.append(two / one)
            print(f"One worker {one:,.0f} tokens/s, two {two:,.0f}: {two / one:.2f}", flush=True)
    print(f"Median: {statistics.median(ratios):.2f}")


if __name__ == "__main__":
    main()
