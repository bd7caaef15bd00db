"""Full-size models on the GPU simulator, with kernels only logged: calls in a micro-batch, and the memory estimate."""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

import gpu_trace
from gpu import generate
from workloads import Settings, command, run

SIMULATE = Path(__file__).resolve().parents[1] / "simulate-gpu.sh"
GPUS = {"2060": "6GiB", "2080Ti": "11GiB", "3060": "12GiB", "4090": "24GiB", "5090": "32GiB"}


def simulate(gpu: str, folder: Path, name: str, data: Settings, train: Settings, *arguments: str) -> str:
    line = command(folder, name, data, {"batch_size": 0, "precision": "auto"} | train, *arguments, device="cuda")
    return run([str(SIMULATE), "--log-only", "--trace", str(folder / "trace"), gpu, *line[1:]]).stdout


def calls(scratch: Path, data: Settings) -> None:
    print(
        "| Base model, a micro-batch | Target tokens | Launches | GEMMs | Copies | Waits |", "|---" * 6 + "|", sep="\n"
    )
    for gpu in ("4090", "2060"):
        simulate(gpu, scratch / gpu, "base", data, {"effective_batch_size": 25000, "max_step": 5}, "train")
        ranges = gpu_trace.read(scratch / gpu / "trace").ranges["micro_batch"]
        means = [statistics.mean(each.size for each in ranges)]
        means += [statistics.mean(each.count(kind) for each in ranges) for kind in ("launch", "blas", "copy", "sync")]
        print(f"| RTX {gpu} |", *(f"{mean:,.0f} |" for mean in means))


def estimates(scratch: Path, data: Settings, settings: list[str]) -> None:
    print("| GPU | Model | Search | `--predict` | `--predict --memory SIZE` |", "|---" * 5 + "|", sep="\n")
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
    parser.add_argument("table", choices=["calls", "estimates"])
    parser.add_argument("settings", nargs="*", help="for the estimates, as --set takes them")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        data = generate(Path(name), 60000)
        if options.table == "calls":
            calls(Path(name), data)
        else:
            estimates(Path(name), data, ["--set", *options.settings] if options.settings else [])


if __name__ == "__main__":
    main()
