"""Two stages of gpu-check.sh on generated text: the search at a real limit, and the kernels' times."""

import csv
import json
import sys
from collections import Counter
from pathlib import Path

from gpu_runs import Check, arguments, checking, is_simulated, largest_difference, log_only_on_the_simulator
from gpu_trace import short_name
from workloads import Settings, events, run


def search(check: Check) -> bool:
    """Only memory bounds the search. Then twice its result is set by hand, so that updates have to be replayed."""
    name, data = "big" if check.device == "cuda" else "small", check.generated()
    settings: Settings = {"effective_batch_size": None, "max_step": 1000, "save_summary_steps": 1}
    settings |= {"memory_limit": "400MiB"} if check.device == "cpu" else {}

    def train(label: str, steps: int, more: Settings) -> Path:
        line = check.command(label, name, data, settings | more, "train")
        return check.train_until(label, line, lambda reports: len(reports) >= steps)

    predicting = check.command("search", name, data, settings, "autotune", "--predict")
    predicted = json.loads(run(predicting).stdout)["batch_size"]
    folder = train("search", 3, {})
    (found,) = events(folder, "autotune")
    size = found["batch_size"]
    print(
        f"In {found['limit_bytes'] / 2**30:.1f} GiB, the search gave the {name} model {size:,} tokens",
        f"in {found['trials']} trials and {found['seconds']:.0f} s (bound: {found['bound']}).",
        f"The estimate was {predicted:,}, or {predicted / size - 1:+.1%}.",
        f"Three updates of that size needed {len(events(folder, 'oom'))} replays.",
    )
    fitting = train("fitting", 2, {"effective_batch_size": 2 * size, "batch_size": size // 2})
    tight = train("tight", 2, {"effective_batch_size": 2 * size, "batch_size": 2 * size})
    replays = len(events(tight, "oom"))
    difference = largest_difference(events(tight, "train")[:2], events(fitting, "train")[:2])
    losses = "were not computed" if is_simulated() else f"are within {difference:.1e} of a run that fits"
    print(f"\nReplays at twice that size: {replays}. The losses {losses}.")
    return found["bound"] == "memory" and replays > 0 and difference < 0.01


def print_kernel_times(profile: Path) -> None:
    """From Nsight Compute's CSV, in nanoseconds. Its own messages start with "=="."""
    times: Counter[str] = Counter()
    launches: Counter[str] = Counter()
    for row in csv.DictReader(line for line in profile.read_text().splitlines() if not line.startswith("==")):
        if not row["Metric Value"]:  # A line of advice.
            continue
        name = short_name(row["Kernel Name"])
        times[name] += round(float(row["Metric Value"].replace(",", "")))
        launches[name] += 1
    if not times:
        raise RuntimeError(f"ncu timed no kernel:\n{profile.read_text()[-1000:]}")
    print(f"All {launches.total()} launches take {times.total() / 1e6:.2f} ms.\n")
    print("| Kernel | Launches | Microseconds | Share |", "|---" * 4 + "|", sep="\n")
    for name, time in times.most_common():
        print(f"| `{name[:100]}` | {launches[name]} | {time / 1e3:,.0f} | {time / times.total():.1%} |")


def kernels(check: Check) -> bool:
    profile = check.logs / "kernels.csv"
    ncu = ["ncu", "--csv", "--log-file", str(profile), "--print-units", "base", "--nvtx", "--nvtx-include", "update/"]
    ncu += ["--metrics", "gpu__time_duration.sum", "--clock-control", "none", "--cache-control", "none"]
    settings = {"batch_size": 0, "effective_batch_size": 25000, "max_step": 1}
    run([*ncu, *check.command("kernels", "base", check.generated(), settings, "train")])
    print("One update of the base model, of 25,000 tokens in 16 bits.", end=" ")
    print_kernel_times(profile)
    return True


def main() -> int:
    parser = arguments(__doc__)
    parser.add_argument("stage", choices=["search", "kernels"])
    options = parser.parse_args()
    log_only_on_the_simulator()
    with checking(options) as check:
        return 0 if (search if options.stage == "search" else kernels)(check) else 1


if __name__ == "__main__":
    sys.exit(main())
