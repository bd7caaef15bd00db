"""Runs nmt-train, its peers and the matrix-only limit in turn, and reports real target tokens per second."""

import argparse
import shutil
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from html import escape
from pathlib import Path

from peers import PEERS, TOKENIZE, Job
from workloads import BINARY, MODELS, command, raw_text, run, run_measured, tokens_per_second, vocabulary_size

# The corpus, the tokens in an update, the updates in a report, and all updates.
WORKLOADS = {"small": ("multi30k", 2048, 5, 20), "base": ("wmt-sample", 3072, 1, 3)}
OURS, LIMIT = "nmt-train", "Matrix-only limit"

Contender = Callable[[], tuple[float, int]]
Results = dict[str, list[tuple[float, int]]]


def train_ours(corpus: Path, job: Job, precision: str = "float32", environment: str = "") -> tuple[float, int]:
    train = {
        "batch_size": job.update,
        "max_step": job.steps,
        "save_summary_steps": job.report_every,
        "precision": precision,
    }
    _, resident = run_measured(
        ["env", *environment.split(), *command(job.folder, job.name, raw_text(corpus, job.name), train, "train")]
    )
    shutil.rmtree(job.folder / f"ckpt-{job.steps}")
    return tokens_per_second(job.folder), resident


def matrix_limit(job: Job) -> tuple[float, int]:
    shape = MODELS[job.name]
    sizes = [shape["num_layers"], shape["num_units"], shape["ffn_inner_dim"], vocabulary_size(job.name), job.update]
    return float(run([str(BINARY.resolve().with_name("matrix_limit")), *map(str, sizes)]).stdout), 0


def cause(error: Exception) -> str:
    return (str(error).strip().splitlines() or ["no message"])[-1]


def contenders(corpus: Path, job: Job, environments: Path, peers: list[str], variants: bool) -> dict[str, Contender]:
    chosen: dict[str, Contender] = {OURS: partial(train_ours, corpus, job), LIMIT: partial(matrix_limit, job)}
    if variants:
        chosen["nmt-train, bfloat16"] = partial(train_ours, corpus, job, "bfloat16")
        chosen["nmt-train, float16"] = partial(train_ours, corpus, job, "float16")
        chosen["nmt-train, at::mm's GEMMs"] = partial(train_ours, corpus, job, "float32", "NMT_TRAIN_PORTABLE=products")
    run(command(job.folder, job.name, raw_text(corpus, job.name), {}, "autotune", "--predict"))  # Learns the subwords.
    for peer in (each for each in PEERS if each.name in peers):
        try:
            python = peer.install(environments)
            if not (job.folder / "source").exists():
                run([str(python), "-c", TOKENIZE, str(corpus), str(job.folder)])
            chosen[peer.name] = partial(peer.train, python, job)
        except RuntimeError as error:
            print(f"{peer.name} didn't install: {cause(error)}")
    return chosen


def compete(chosen: dict[str, Contender], rounds: int) -> Results:
    results: Results = {name: [] for name in chosen}
    for _ in range(rounds):
        for name in list(results):
            try:
                results[name].append(chosen[name]())
            except (RuntimeError, statistics.StatisticsError) as error:
                if name == OURS:
                    raise
                print(f"{name} didn't train: {cause(error)}", flush=True)
                del results[name]
    return results


def print_table(name: str, results: Results) -> None:
    print(f"\n| {name} | Tokens/s in each round | nmt-train over it, median | Peak resident, MiB |\n|---|---|---|---|")
    for contender, rounds in results.items():
        ratio = statistics.median(ours[0] / theirs[0] for ours, theirs in zip(results[OURS], rounds, strict=True))
        rates, resident = " / ".join(f"{rate:,.0f}" for rate, _ in rounds), max(peak for _, peak in rounds) >> 20
        print(f"| {contender} | {rates} | {ratio:.2f} | {f'{resident:,}' if resident else ''} |", flush=True)
    if missing := [peer.name for peer in PEERS if peer.name not in results]:
        print(f"\nThis comparison lacks {', '.join(missing)}.")


def plot(by_workload: dict[str, Results]) -> str:
    shapes, y = [], 0
    for name, results in by_workload.items():
        medians = {contender: statistics.median(rate for rate, _ in rounds) for contender, rounds in results.items()}
        y += 30
        shapes.append(f'<text x="8" y="{y}" font-weight="bold">{name}: target tokens per second</text>')
        for contender, rate in sorted(medians.items(), key=lambda item: -item[1]):
            y += 22
            width, colour = 380 * rate / max(medians.values()), "#1f6fb2" if contender.startswith(OURS) else "#999"
            shapes.append(f'<text x="8" y="{y}">{escape(contender)}</text>')
            shapes.append(f'<text x="{216 + width:.0f}" y="{y}">{rate:,.0f}</text>')
            shapes.append(f'<rect x="210" y="{y - 13}" width="{width:.0f}" height="16" fill="{colour}"/>')
    start = f'<svg xmlns="http://www.w3.org/2000/svg" width="660" height="{y + 16}" style="font: 13px sans-serif">'
    return "\n".join([start, '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="holds multi30k/ and wmt-sample/, each with train.en.gz and train.de.gz"
    )
    parser.add_argument("environments", type=Path, help="where the peers are installed from PyPI, if they aren't yet")
    parser.add_argument("--workloads", nargs="+", choices=list(WORKLOADS), default=list(WORKLOADS))
    names = [peer.name for peer in PEERS]
    parser.add_argument("--peers", nargs="*", choices=names, default=names)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--plot", type=Path, default=Path("speed.svg"))
    options = parser.parse_args()
    by_workload = {}
    for name in options.workloads:
        corpus, *sizes = WORKLOADS[name]
        with tempfile.TemporaryDirectory() as folder:
            chosen = contenders(
                options.data / corpus,
                Job(name, Path(folder), *sizes),
                options.environments,
                options.peers,
                variants=name == "small",
            )
            by_workload[name] = compete(chosen, options.rounds)
        print_table(name, by_workload[name])
    options.plot.write_text(plot(by_workload))


if __name__ == "__main__":
    main()
