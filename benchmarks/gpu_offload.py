"""The offloading stage of gpu-check.sh: each level's results beside those of none, and the time that it costs."""

import json
import sys

from gpu_runs import Check, Reports, arguments, checking, is_simulated, largest_difference, log_only_on_the_simulator
from large_models import EIGHT_BYTES, write_config
from workloads import Settings, events, tokens_per_second

STEPS = 8
BOUND = 2e-3
UPDATE = 8192
METHODS = {
    "Exact, Adam": ["train.moving_average_decay=0.9"],
    "8 bytes, Muon": [*EIGHT_BYTES, "params.optimizer=Muon"],
}


def agreement(check: Check) -> bool:
    """A copy that races with a kernel would show only on a real GPU. There is no warm-up, so each step counts."""
    data = check.generated()
    steps = 2 if check.is_rehearsal else STEPS

    def train(label: str, level: str, method: list[str]) -> Reports:
        settings: Settings = {"batch_size": 3000, "effective_batch_size": UPDATE, "offload": level}
        settings |= {"max_step": 1000, "save_summary_steps": 1}
        more = ["--set", "params={learning_rate: 0.0003, decay_params: {warmup_steps: 1}}", *method, "train"]
        line = check.command(label, "base", data, settings, *more)
        return events(check.train_until(label, line, lambda reports: len(reports) >= steps), "train")[:steps]

    print(f"The largest differences from a run without offloading, in {steps} updates of the base model.\n")
    print("| Method | Level | Loss | Gradient norm |", "|---" * 4 + "|", sep="\n")
    is_sound = True
    for number, (name, method) in enumerate(METHODS.items()):
        expected = train(f"offload-{number}-none", "none", method)
        for level in ("optimizer", "gradients"):
            found = train(f"offload-{number}-{level}", level, method)
            loss, norm = (largest_difference(found, expected, key) for key in ("loss", "gradient_norm"))
            is_sound &= loss < BOUND
            cells = "not computed | not computed" if is_simulated() else f"{loss:.1e} | {norm:.1e}"
            print(f"| {name} | {level} | {cells} |")
    return is_sound


def time_in(check: Check, name: str, method: list[str], gibibytes: int) -> None:
    """Prints a row. A GPU of that size has 1 GiB less to give."""
    label = f"offload-{name}-{gibibytes}"
    settings = {"effective_batch_size": UPDATE, "memory_limit": f"{gibibytes - 1}GiB"}
    line = [str(check.binary), "--device", check.device, "--config", str(write_config(check.scratch, name))]
    line += ["--set", f"train={json.dumps(settings)}", *method, "--model_dir", str(check.scratch / label), "train"]
    folder = check.train_until(label, line, lambda reports: len(reports) >= (2 if check.is_rehearsal else 5))
    found = events(folder, "autotune")[0]
    print(
        f"| {name} | {'8 bytes' if method else 'Exact'} | {gibibytes} GB | {found['offload']} |",
        f"{found['batch_size']:,} | {len(events(folder, 'oom'))} | {UPDATE / tokens_per_second(folder):.2f} |",
    )


def times(check: Check) -> None:
    print(f"\nUpdates of {UPDATE:,} tokens, with the memory of a smaller GPU.\n")
    print("| Model | Method | As on | Level | Micro-batch | Replays | Seconds |", "|---" * 7 + "|", sep="\n")
    for name, method in [("NLLB-600M", []), ("NLLB-1.3B", EIGHT_BYTES)][: 1 if check.is_rehearsal else 2]:
        for gibibytes in (12, 6):
            time_in(check, name, method, gibibytes)


def main() -> int:
    options = arguments(__doc__).parse_args()
    log_only_on_the_simulator()
    with checking(options) as check:
        is_sound = agreement(check)
        times(check)
    return 0 if is_sound else 1


if __name__ == "__main__":
    sys.exit(main())
