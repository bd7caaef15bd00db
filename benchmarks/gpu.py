"""The benchmark stage of gpu-check.sh: training speed beside PyTorch's and the GEMMs' alone. Prints Markdown."""

import json
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from gpu_runs import VOCABULARY, Check, Reports, arguments, checking, is_simulated, log_only_on_the_simulator
from workloads import MODELS, Settings, events, run, tokens_per_second

TIMED_SECONDS = 4
DOES_NOT_FIT = "doesn't fit"


@dataclass(frozen=True)
class Workload:
    model: str
    update: int = 25000
    vocabulary: int = VOCABULARY


WORKLOADS = {
    "cuda": [Workload("base"), Workload("big"), Workload("NLLB-600M", 2048, 256206)],
    "cpu": [Workload("small", 400)],
}


def mixed_precision(device: str) -> str:
    """What --mixed_precision gives. It doesn't ask nmt-train, which may not be built yet."""
    if device == "cpu":
        return "float32"
    capabilities = run(["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]).stdout.split()
    return "bfloat16" if float(capabilities[0]) >= 8 else "float16" if float(capabilities[0]) >= 7 else "float32"


def groups_on_the_reference(cache_folder: Path) -> list[str]:
    """Those for which nmt-train's own timing found the other way faster."""
    timings = [json.loads(file.read_text()) for file in cache_folder.glob("timings/*.json")]
    found = {key: times for each in timings for key, times in each.items() if key != "checksum"}
    return [key.split(":")[0] for key, (fast, reference, margin) in found.items() if reference < (1 - margin) * fast]


class Benchmark:
    """Prints a row for each measurement as soon as it has it, and goes on after one that fails."""

    def __init__(self, check: Check) -> None:
        self.check = check
        self.failures: list[str] = []
        self.precision = mixed_precision(check.device)
        self.seconds = 0 if check.is_rehearsal else TIMED_SECONDS
        self.text = cache(check.generated)

    def row(self, model: str, what: str, measure: Callable[[], Settings], ours: float | None = None) -> float | None:
        try:
            result = measure()
        except RuntimeError as error:
            if DOES_NOT_FIT not in str(error):
                self.failures.append(f"{model}, {what}: {error}")
            print(f"| {model} | {what} | | {DOES_NOT_FIT if DOES_NOT_FIT in str(error) else 'FAILED'} | |")
            return None
        rate = float(result["tokens_per_second"])
        ratio = f"{ours / rate:.2f}" if ours else ""
        print(f"| {model} | {what}{result.get('remark', '')} | {result['batch_size']:,} | {rate:,.0f} | {ratio} |")
        return rate

    def is_enough(self, reports: Reports) -> bool:
        """The first report is the warm-up."""
        return len(reports) > 1 and sum(each["seconds"] for each in reports[1:]) >= self.seconds

    def time(self, label: str, line: list[str]) -> Settings:
        """Each run times its backends afresh, with nothing else on the GPU."""
        own_cache = self.check.scratch / f"{label}-cache"
        folder = self.check.train_until(label, ["env", f"NMT_TRAIN_CACHE={own_cache}", *line], self.is_enough)
        remarks = [f"{group} on the reference" for group in groups_on_the_reference(own_cache)]
        if replays := len(events(folder, "oom")):
            remarks.append(f"{replays} replays")
        if skipped := sum(each["skipped_updates"] for each in events(folder, "train")):
            remarks.append(f"{skipped} skipped updates")
        return {
            "tokens_per_second": tokens_per_second(folder),
            "batch_size": events(folder, "autotune")[0]["batch_size"],
            "remark": f" ({', '.join(remarks)})" if remarks else "",
        }

    def train(self, workload: Workload, label: str, settings: Settings, *more: str) -> Settings:
        settings = settings | {
            "effective_batch_size": workload.update,
            "save_summary_steps": 1 if not self.seconds else 5,
        }
        settings |= {"max_step": 10**6, "save_checkpoints_steps": 10**6}
        data = self.text(workload.vocabulary)
        return self.time(label, self.check.command(label, workload.model, data, settings, *more, "train"))

    def baseline(self, workload: Workload, mode: str, **more: object) -> Settings:
        data = self.text(workload.vocabulary)
        settings = {
            "device": self.check.device, "precision": self.precision, "model": MODELS[workload.model],
            "vocabulary": workload.vocabulary, "mode": mode, "update": workload.update,
            "updates": 1 if self.check.is_rehearsal else 12, "seconds": self.seconds,
            "limit_bytes": self.check.limit_bytes, "files": [data["train_features_file"], data["train_labels_file"]],
        }  # fmt: skip
        script = Path(__file__).with_name("baseline.py")
        return dict(json.loads(run([sys.executable, str(script), json.dumps(settings | more)]).stdout))

    def compare(self, workload: Workload) -> None:
        model = f"{workload.model}, {self.precision}"
        ours = self.row(model, "nmt-train", partial(self.train, workload, workload.model, {}))
        sampled = partial(self.train, workload, f"{workload.model}-sampled", {}, "--set", "params.sampled_softmax=512")
        self.row(model, "nmt-train, with a sampled softmax", sampled, ours)
        self.row(model, "GEMMs alone", partial(self.baseline, workload, "gemm"), ours)
        for mode in ("eager",) if is_simulated() else ("eager", "compiled"):  # It can't load Triton's kernels.
            self.row(model, f"PyTorch, {mode}", partial(self.baseline, workload, mode), ours)

    def time_other_precisions(self, workload: Workload) -> None:
        variants: dict[str, Settings] = {
            "float16": {"precision": "float16"},
            "accumulate_float16": {"precision": "float16", "accumulate_float16": True},
            "float32": {"precision": "float32"},
        }
        for name, settings in variants.items():
            if name != self.precision:
                self.row(f"{workload.model}, {name}", "nmt-train", partial(self.train, workload, name, settings))

    def time_inits_model(self) -> None:
        """On real text, with Muon and augmentation."""
        config = self.check.init() / "config.yml"
        sizes = {key: int(value) for key, value in re.findall(r"(?m)^ +(\w+): (\d+)\b", config.read_text())}
        settings = {"save_summary_steps": 50 if self.seconds else 1, "save_checkpoints_steps": 10**6}
        line = [str(self.check.binary), "--device", self.check.device, "--config", str(config)]
        line += ["--set", f"train={json.dumps(settings | self.check.limit())}"]
        line += ["--model_dir", str(self.check.scratch / "init"), "train"]
        model = f"`init`'s, width {sizes['num_units']}"
        ours = self.row(model, "nmt-train", partial(self.time, "init", line))
        same_shape = Workload("tiny", sizes["effective_batch_size"], sizes["vocab_size"])
        self.row(model, "GEMMs alone", partial(self.baseline, same_shape, "gemm", model=sizes), ours)
        self.row(model, "PyTorch, eager", partial(self.baseline, same_shape, "eager", model=sizes), ours)

    def run_all(self) -> None:
        workloads = WORKLOADS[self.check.device]
        updates = ", ".join(f"{each.update:,} for {each.model}" for each in workloads)
        print(f"Real target tokens per second. An update has {updates}.", end=" ")
        print(f"`init`'s model trains on {self.check.name_of_text()}, and the others on generated text.\n")
        print("| Model | What | Micro-batch | Tokens/s | nmt-train's speed over it |", "|---" * 5 + "|", sep="\n")
        self.time_inits_model()
        for workload in workloads:
            self.compare(workload)
        self.time_other_precisions(workloads[0])


def main() -> int:
    parser = arguments(__doc__)
    parser.add_argument("--precompile", action="store_true", help="only fill torch.compile's cache")
    options = parser.parse_args()
    log_only_on_the_simulator()
    with checking(options) as check:
        benchmark = Benchmark(check)
        if options.precompile:
            os.nice(5)
            for workload in WORKLOADS[options.device]:
                benchmark.baseline(workload, "compiled", updates=1, seconds=0)
        else:
            benchmark.run_all()
    print(*benchmark.failures, sep="\n", file=sys.stderr)
    return 1 if benchmark.failures else 0


if __name__ == "__main__":
    sys.exit(main())
