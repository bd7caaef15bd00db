"""Three stages of gpu-check.sh: real text beside the CPU, the search at a real limit, and the kernels' times."""

import argparse
import csv
import json
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from gpu import Check, arguments, checking
from gpu_trace import short_name
from workloads import Settings, command, events, run

DEMO_TEXT = Path(__file__).resolve().parents[2] / "data"


def text_files(multi30k: Path) -> Settings:
    keys = [f"{use}_{side}_file" for use in ("train", "eval") for side in ("features", "labels")]
    paths = [multi30k / f"{name}.{language}.gz" for name in ("train", "val") for language in ("en", "de")]
    if not multi30k.is_dir():
        print("Multi30k was not at hand for --prepare, so this is the demo's invented language, NOT real text.\n")
        paths = [DEMO_TEXT / f"{name}.{side}" for name in ("train", "valid") for side in ("src", "tgt")]
    return {**dict(zip(keys, map(str, paths), strict=True)), "subwords": {"vocab_size": 1000}}


def largest_difference(ours: list[Settings], theirs: list[Settings]) -> float:
    """Between two runs' losses, relative. Infinite if they trained on other pairs."""
    if [each["pairs_checksum"] for each in ours] != [each["pairs_checksum"] for each in theirs]:
        return float("inf")
    pairs = zip(ours, theirs, strict=True)
    return float(max(abs(a["loss"] - b["loss"]) / max(b["loss"], 1e-9) for a, b in pairs))


def text(options: argparse.Namespace, scratch: Path) -> bool:
    """A short run in each precision, and a longer one that must learn to translate."""
    is_rehearsal = options.device == "cpu" or "GPU_SIM_MODEL" in os.environ
    steps, update = (2, 100) if is_rehearsal else (20, 2000)
    data = text_files(options.text)

    def train(label: str, device: str, settings: Settings, *words: str) -> Path:
        settings = {"batch_size": 0, "effective_batch_size": update, "max_step": steps} | settings
        line = command(scratch / label, "tiny", data, settings, *words, binary=options.binary, device=device)
        (options.logs / f"text-{label}.log").write_text(run(line).stderr)
        return scratch / label

    each_step = {"save_summary_steps": 1}
    expected = events(train("cpu", "cpu", each_step, "--intra_op_parallelism_threads", "4", "train"), "train")
    print(f"| Precision | Loss at step {steps} | The CPU's | Largest difference | Bound |", "|---" * 5 + "|", sep="\n")
    is_sound = True
    for label, precision, bound in [
        ("float32", "float32", 1e-3),
        ("float16", "float16", 5e-3),
        ("mixed", "auto", 5e-3),
    ]:
        found = events(train(label, options.device, each_step | {"precision": precision}, "train"), "train")
        difference = largest_difference(found, expected)
        is_sound &= difference < bound
        print(f"| {label} | {found[-1]['loss']:.4f} | {expected[-1]['loss']:.4f} | {difference:.1e} | {bound:.0e} |")
    if is_rehearsal:
        return is_sound
    settings = {"precision": "auto", "max_step": 1500, "effective_batch_size": 4000}
    folder = train("long", options.device, settings, "--set", "eval.scorers=[bleu]", "train", "--with_eval")
    bleu = events(folder, "eval")[-1]["bleu"]
    print(f"\nAfter 1,500 updates of 4,000 tokens, BLEU on the validation set is {bleu:.1f}. Under 10 is a failure.")
    return bool(is_sound and bleu >= 10)


def search(check: Check) -> bool:
    """Only memory bounds the search. Then twice its result is set by hand, so that updates have to be replayed."""
    name = "big" if check.device == "cuda" else "small"
    settings: Settings = {"effective_batch_size": None, "max_step": 3, "save_summary_steps": 1}
    settings |= {"memory_limit": "400MiB"} if check.device == "cpu" else {}
    predicted = json.loads(run(check.command("search", name, settings, "autotune", "--predict")).stdout)["batch_size"]
    folder = check.train("search", name, settings)
    (found,) = events(folder, "autotune")
    size = found["batch_size"]
    print(
        f"In {found['limit_bytes'] / 2**30:.1f} GiB, the search gave the {name} model {size:,} tokens",
        f"in {found['trials']} trials and {found['seconds']:.0f} s (bound: {found['bound']}).",
        f"The estimate was {predicted:,}, or {predicted / size - 1:+.1%}.",
        f"Three updates of that size needed {len(events(folder, 'oom'))} replays.",
    )
    settings |= {"effective_batch_size": 2 * size, "max_step": 2}
    fitting = check.train("fitting", name, settings | {"batch_size": size // 2})
    tight = check.train("tight", name, settings | {"batch_size": 2 * size})
    replays, difference = (
        len(events(tight, "oom")),
        largest_difference(events(tight, "train"), events(fitting, "train")),
    )
    print(f"\nTwice that size took {replays} replays. The losses are within {difference:.1e} of a run that fits.")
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
    check.train("kernels", "base", {"batch_size": 8192, "effective_batch_size": 8192, "max_step": 1}, *ncu)
    print("One update of the base model, of 8,192 tokens in 16 bits.", end=" ")
    print_kernel_times(profile)
    return True


def main() -> int:
    parser = arguments(__doc__)
    parser.add_argument("stage", choices=["text", "search", "kernels"])
    parser.add_argument("--text", type=Path, default=Path("multi30k"), help="the folder of Multi30k's raw files")
    options = parser.parse_args()
    if options.stage == "text":
        with tempfile.TemporaryDirectory() as scratch:
            return 0 if text(options, Path(scratch)) else 1
    with checking(options) as check:
        return 0 if (search if options.stage == "search" else kernels)(check) else 1


if __name__ == "__main__":
    sys.exit(main())
