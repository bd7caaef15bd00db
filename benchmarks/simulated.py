"""What can be counted without a GPU: calls, bytes moved, registers and spills, and the memory estimate."""

import argparse
import json
import re
import shutil
import statistics
import tempfile
from collections import defaultdict
from itertools import product
from pathlib import Path

import gpu_trace
from gpu_runs import generate
from workloads import MODELS, REPO, Settings, command, run

SIMULATE = REPO / "scripts/simulate-gpu.sh"
GPUS = {"2060": "6GiB", "2080Ti": "11GiB", "3060": "12GiB", "4090": "24GiB", "5090": "32GiB"}
CAPABILITIES = [75, 86, 89, 120]
CHANGES = ["train.precision=float32", "model.pre_norm=false", "model.positions=rotary", "model.positions=buckets"]
CHANGES += ["model.maximum_relative_position=20"]


def simulate(gpu: str, folder: Path, name: str, data: Settings, train: Settings, *arguments: str) -> str:
    line = command(folder, name, data, {"batch_size": 0, "precision": "auto"} | train, *arguments, device="cuda")
    return run([str(SIMULATE), "--log-only", "--trace", str(folder / "trace"), gpu, *line[1:]]).stdout


def print_head(*titles: str) -> None:
    print("| " + " | ".join(titles) + " |", "|---" * len(titles) + "|", sep="\n")


def mean_counts(ranges: list[gpu_trace.Range]) -> list[str]:
    means = [statistics.mean(each.size for each in ranges)]
    means += [statistics.mean(each.count(kind) for each in ranges) for kind in ("launch", "blas", "copy", "sync")]
    return [f"{round(mean, 2):,g} |" for mean in means]


def calls(scratch: Path, data: Settings) -> None:
    print_head("GPU", "Model", "Changes", "Target tokens", "Launches", "GEMMs", "Copies", "Waits")
    cases = [(gpu, name, "") for gpu in ("2060", "3060", "4090", "5090") for name in ("base", "big")]
    cases += [(gpu, "base", change) for gpu in ("2060", "4090") for change in CHANGES]
    for gpu, name, change in cases:
        train: Settings = {"effective_batch_size": 25000, "max_step": 2}
        simulate(gpu, scratch / name, name, data, train, *(["--set", change] if change else []), "train")
        ranges = gpu_trace.read(scratch / name / "trace").ranges
        print(f"| RTX {gpu} | {name} | {change} |", *mean_counts(ranges["micro_batch"]), flush=True)
        shutil.rmtree(scratch / name)
    print()
    print_head("Base on an RTX 4090", "Rows", "Launches", "GEMMs", "Copies", "Waits")
    for optimizer in ("Adam", "Muon"):
        train = {"effective_batch_size": 25000, "max_step": 2, "moving_average_decay": 0.999}
        simulate("4090", scratch / optimizer, "base", data, train, "--set", f"params.optimizer={optimizer}", "train")
        print(
            f"| {optimizer}'s step |", *mean_counts(gpu_trace.read(scratch / optimizer / "trace").ranges["optimizer"])
        )


def beam_steps(scratch: Path, data: Settings) -> None:
    """Kernels must run for this, so the model has base's layers at a small width."""
    MODELS["narrow"] = MODELS["base"] | {"num_units": 64, "num_heads": 1, "ffn_inner_dim": 64}
    train = {"batch_size": 500, "max_step": 1, "precision": "auto"}
    run(command(scratch / "narrow", "narrow", data, train, "train"))
    (scratch / "lines").write_text("3 4 5\n6 7 8 9\n")
    infer = ["--set", "params={beam_width: 4, minimum_decoding_length: 28, maximum_decoding_length: 28}", "infer"]
    line = command(scratch / "narrow", "narrow", data, train, *infer, device="cuda")
    run(
        [str(SIMULATE), "--trace", str(scratch / "trace"), "4090", *line[1:], "--features_file", str(scratch / "lines")]
    )
    print("| A beam step |", *mean_counts(gpu_trace.read(scratch / "trace").ranges["beam_step"]))


def traffic(scratch: Path, data: Settings) -> None:
    """Kernels must run for this, so the micro-batch is small."""
    train = {"batch_size": 500, "effective_batch_size": 500, "max_step": 1, "precision": "auto"}
    line = command(scratch / "base", "base", data, train, "train", device="cuda")
    run(["env", "GPU_SIM_COUNT_BYTES=1", str(SIMULATE), "--trace", str(scratch / "trace"), "4090", *line[1:]])
    (batch,) = gpu_trace.read(scratch / "trace").ranges["micro_batch"]
    print_head("Kernel", "KB for each target token")
    for (kind, kernel), count in batch.calls.most_common():
        if kind == "bytes" and count >= 1000 * batch.size:
            print(f"| `{kernel}` | {count / batch.size / 1000:,.0f} |")
    print(f"| All but GEMMs | {batch.count('bytes') / batch.size / 1000:,.0f} |")


def registers(scratch: Path) -> None:
    """The most of any of a kernel's instantiations, as ptxas reports them."""
    run([str(SIMULATE), "4090", "--version"])
    cache = (REPO / "build/simulated/CMakeCache.txt").read_text()
    nvcc, host = (re.findall(rf"(?m)^CMAKE_{name}_COMPILER:\w+=(.*)", cache)[0] for name in ("CUDA", "CXX"))
    found: dict[str, dict[int, list[tuple[int, int]]]] = defaultdict(lambda: defaultdict(list))
    for source, capability in product(sorted(REPO.glob("src/backend/cuda/*.cu")), CAPABILITIES):
        options = [
            "-ccbin",
            host,
            "-std=c++17",
            f"-arch=sm_{capability}",
            "-cubin",
            "-Xptxas",
            "-v",
            "-I",
            str(REPO / "src"),
        ]
        report = run([nvcc, *options, str(source), "-o", str(scratch / "cubin")]).stderr
        for name, local, used in re.findall(
            r"(?s)entry function '(\w+)'.*?(\d+) bytes stack frame.*?Used (\d+) reg", report
        ):
            found[gpu_trace.short_name(run(["c++filt", name]).stdout)][capability].append((int(used), int(local)))
    print_head("Kernel", *(f"Registers, {capability / 10}" for capability in CAPABILITIES), "Local memory, with spills")
    for kernel, figures in found.items():
        most = (f"{max(used for used, _ in figures[capability])} |" for capability in CAPABILITIES)
        print(f"| `{kernel}` |", *most, f"{max(local for each in figures.values() for _, local in each)} |")


def estimates(scratch: Path, data: Settings, settings: list[str]) -> None:
    print_head("GPU", "Model", "Search", "`--predict`", "`--predict --memory SIZE`")
    for gpu, size in GPUS.items():
        for name in ("base", "big"):
            found, *predicted = (
                json.loads(
                    simulate(
                        gpu, scratch / name, name, data, {"effective_batch_size": 400000}, "autotune", *more, *settings
                    )
                )["batch_size"]
                for more in ([], ["--predict"], ["--predict", "--memory", size])
            )
            print(
                f"| RTX {gpu} | {name} | {found:,} |", *(f"{each / found - 1:+.1%} |" for each in predicted), flush=True
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["calls", "traffic", "registers", "estimates"])
    parser.add_argument("settings", nargs="*", help="for the estimates, as --set takes them")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        data = generate(Path(name), 60000)
        if options.table == "calls":
            calls(Path(name), data)
            beam_steps(Path(name), data)
        elif options.table == "traffic":
            traffic(Path(name), data)
        elif options.table == "registers":
            registers(Path(name))
        else:
            estimates(Path(name), data, ["--set", *options.settings] if options.settings else [])


if __name__ == "__main__":
    main()
