"""The benchmark stage of gpu-check.sh: training speed on generated text, beside PyTorch's. Prints Markdown."""

import argparse
import json
import os
import random
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from workloads import MODELS, Settings, command, events, run, tokens_per_second

VOCABULARY = 32000
GPU_RESERVE = 1 << 30  # What a real GPU of the size given loses to CUDA's context and a desktop.
TIMED_SECONDS = 5


def generate(folder: Path, pairs: int) -> Settings:
    """Words with Zipf's frequencies, in sentences with lengths like those of news: about 27 tokens, at most 100."""
    generator = random.Random(1)
    with (folder / "source").open("w") as source, (folder / "target").open("w") as target:
        for _ in range(pairs):
            length = generator.lognormvariate(3.15, 0.55)
            for side in (source, target):
                count = min(99, max(1, round(length * generator.gauss(1, 0.12))))
                print(*(2 + int((VOCABULARY - 4) ** generator.random()) for _ in range(count)), file=side)
    (folder / "vocabulary").write_text("\n".join(["<blank>", "<s>", "</s>", *map(str, range(3, VOCABULARY - 1))]))
    files = {"train_features_file": "source", "train_labels_file": "target"}
    files |= {"source_vocabulary": "vocabulary", "target_vocabulary": "vocabulary"}
    return {key: str(folder / file) for key, file in files.items()}


@dataclass
class Check:
    """Runs on generated text."""

    binary: Path
    logs: Path
    device: str
    scratch: Path
    data: Settings
    limit_bytes: int | None
    update: int

    def command(self, label: str, name: str, train: Settings, *arguments: str) -> list[str]:
        settings: Settings = {"batch_size": 0, "effective_batch_size": self.update, "precision": "auto"}
        settings |= {"memory_limit": f"{self.limit_bytes >> 20}MiB"} if self.limit_bytes else {}
        folder = self.scratch / label
        return command(folder, name, self.data, settings | train, *arguments, binary=self.binary, device=self.device)

    def train(self, label: str, name: str, train: Settings, *prefix: str) -> Path:
        """`prefix` goes before the command. The log is kept, and the checkpoints are not."""
        folder = self.scratch / label
        (self.logs / f"{label}.log").write_text(run([*prefix, *self.command(label, name, train, "train")]).stderr)
        shutil.copy(folder / "metrics.jsonl", self.logs / f"{label}.jsonl")
        for checkpoint in folder.glob("ckpt-*"):
            shutil.rmtree(checkpoint)
        return folder

    def baseline(self, name: str, precision: str, mode: str, **more: object) -> Settings:
        on_gpu = self.device == "cuda"
        settings = {
            "device": self.device, "precision": precision, "model": MODELS[name], "vocabulary": VOCABULARY,
            "mode": mode, "update": self.update, "updates": 12 if on_gpu else 1, "seconds": TIMED_SECONDS * on_gpu,
            "limit_bytes": self.limit_bytes,
            "files": [self.data["train_features_file"], self.data["train_labels_file"]],
        }  # fmt: skip
        script = Path(__file__).with_name("baseline.py")
        return dict(json.loads(run([sys.executable, str(script), json.dumps(settings | more)]).stdout))

    def mixed_precision(self) -> str:
        """What --mixed_precision gives. It doesn't ask nmt-train, which may not be built yet."""
        if self.device == "cpu":
            return "float32"
        capabilities = run(["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]).stdout.split()
        return "bfloat16" if float(capabilities[0]) >= 8 else "float16"


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("binary", type=Path)
    parser.add_argument("logs", type=Path)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--memory", type=gibibytes)
    return parser


def log_only_on_the_simulator() -> None:
    """It would take days to execute models of this size."""
    if "GPU_SIM_MODEL" in os.environ:
        os.environ.update(GPU_SIM_EXECUTE="0")


@contextmanager
def checking(options: argparse.Namespace) -> Iterator[Check]:
    log_only_on_the_simulator()
    pairs, update = (60000, 25000) if options.device == "cuda" else (1000, 400)
    limit = options.memory and options.memory - GPU_RESERVE
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        yield Check(options.binary, options.logs, options.device, scratch, generate(scratch, pairs), limit, update)


class Benchmark:
    """Prints a row for each measurement as soon as it has it, and goes on after one that fails."""

    def __init__(self, check: Check) -> None:
        self.check = check
        self.failures: list[str] = []
        print(f"Real target tokens per second, in updates of {check.update:,}.\n")
        print("| Model | What | Micro-batch | Tokens/s | nmt-train's speed over it |", "|---" * 5 + "|", sep="\n")

    def row(self, model: str, what: str, measure: Callable[[], Settings], ours: float | None = None) -> float | None:
        try:
            result = measure()
        except RuntimeError as error:
            self.failures.append(f"{model}, {what}: {error}")
            print(f"| {model} | {what} | | FAILED | |")
            return None
        rate = float(result["tokens_per_second"])
        ratio = f"{ours / rate:.2f}" if ours else ""
        print(f"| {model} | {what}{result.get('remark', '')} | {result['batch_size']:,} | {rate:,.0f} | {ratio} |")
        return rate

    def train(self, label: str, name: str, precision: str, expected_rate: float, *prefix: str) -> Settings:
        steps = min(50, max(1, round(TIMED_SECONDS * expected_rate / self.check.update / 4)))  # Four reports are timed.
        settings = {"precision": precision, "max_step": 5 * steps, "save_summary_steps": steps}
        folder = self.check.train(label, name, settings, *prefix)
        replays, skipped = len(events(folder, "oom")), sum(each["skipped_updates"] for each in events(folder, "train"))
        return {
            "tokens_per_second": tokens_per_second(folder),
            "batch_size": events(folder, "autotune")[0]["batch_size"],
            "remark": f" ({replays} replays, {skipped} skipped updates)" if replays or skipped else "",
        }

    def compare(self, name: str) -> None:
        check, precision = self.check, self.check.mixed_precision()
        model = f"{name}, {precision}"
        limit = self.row(model, "GEMMs alone", lambda: check.baseline(name, precision, "gemm")) or 0
        ours = self.row(model, "nmt-train", lambda: self.train(name, name, precision, limit / 2))
        if ours and limit:
            print(f"| {model} | nmt-train's share of the GEMM limit | | | {ours / limit:.2f} |")
        for mode in ("eager", "compiled"):
            self.row(model, f"PyTorch, {mode}", partial(check.baseline, name, precision, mode), ours)
        if name == "base" and check.device == "cuda":
            self.row("base, float32", "nmt-train", lambda: self.train("float32", name, "float32", limit / 20))


def gibibytes(text: str) -> int:
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) ?GiB", text)) or float(found[1]) < 2:
        raise argparse.ArgumentTypeError("give a size of at least 2GiB, such as 11GiB")
    return int(float(found[1]) * (1 << 30))


def main() -> int:
    parser = arguments(__doc__)
    parser.add_argument("--precompile", action="store_true", help="only fill torch.compile's cache")
    options = parser.parse_args()
    names = ["base", "big"] if options.device == "cuda" else ["small"]
    with checking(options) as check:
        if options.precompile:
            for name in names:
                check.baseline(
                    name, check.mixed_precision(), "compiled", updates=1, seconds=0, update=check.update // 8
                )
            return 0
        benchmark = Benchmark(check)
        for name in names:
            benchmark.compare(name)
    print(*benchmark.failures, sep="\n", file=sys.stderr)
    return 1 if benchmark.failures else 0


if __name__ == "__main__":
    sys.exit(main())
