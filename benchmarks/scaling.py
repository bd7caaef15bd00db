"""Times one one-thread worker against two on the workload "small", in turn.

Two separate runs at once show what the machine itself gives two processes.
"""

import argparse
import shutil
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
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
    ratios, limits = [], []
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
        folders = [Path(scratch, name) for name in "ab"]
        for _ in range(options.rounds):
            separate = sum(pool.map(lambda folder: speed(options.multi30k, folder, 1), folders))
            one, two = (speed(options.multi30k, folders[0], workers) for workers in (1, 2))
            ratios.append(two / one)
            limits.append(separate / one)
            print(f"Tokens/s: one worker {one:,.0f}, two {two:,.0f}, two separate runs {separate:,.0f}", flush=True)
    print(f"Over one worker: two {statistics.median(ratios):.2f}, two separate runs {statistics.median(limits):.2f}")


if __name__ == "__main__":
    main()
