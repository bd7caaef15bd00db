"""What `clean` finds in spoilt corpora and in a small memory, and its time and memory on large ones."""

import argparse
import collections
import csv
import html
import random
import shutil
import tempfile
import time
from pathlib import Path

import workloads
from workloads import nmt, read, run_measured, write

Pair = tuple[str, str]

CORPORA = {"multi30k": ("en", "de"), "libreoffice-help": ("en", "de"), "kyoto": ("ja", "en")}
KINDS = ("misaligned", "wrong_language", "copy", "short", "shuffled")  # Those of Khayrallah and Koehn (2018).
MEMORY_KINDS = ("copy", "misaligned", "swapped")


def pairs_of(data: Path, corpus: str) -> list[Pair]:
    sources, targets = (read(data / corpus / f"train.{language}.gz") for language in CORPORA[corpus])
    return list(zip(sources, targets, strict=True))


def spoil(kind: str, line: int, pairs: list[Pair], rng: random.Random) -> Pair:
    source, target = pairs[line]
    other = pairs[(line + rng.randrange(1, len(pairs))) % len(pairs)]
    if kind == "short":
        count = rng.randint(1, 2)
        return " ".join(source.split()[:count]), " ".join(target.split()[:count])
    if kind == "shuffled":
        words = target.split()
        rng.shuffle(words)
        return source, " ".join(words)
    if kind == "swapped":
        return target, source
    return source, {"misaligned": other[1], "wrong_language": other[0], "copy": source}[kind]


def with_noise(pairs: list[Pair], kinds: tuple[str, ...], share: float) -> tuple[list[Pair], list[str]]:
    rng = random.Random(1)
    spoilt, labels = [], []
    for line, pair in enumerate(pairs):
        labels.append(rng.choice(kinds) if rng.random() < share else "clean")
        spoilt.append(pair if labels[-1] == "clean" else spoil(labels[-1], line, pairs, rng))
    return spoilt, labels


def rejected_lines(folder: Path, *arguments: object) -> list[int]:
    nmt("clean", *arguments, "--output_dir", folder / "cleaned")
    with (folder / "cleaned/rejected.tsv").open(encoding="utf-8-sig", newline="") as table:
        lines = [int(row["line"]) for row in csv.DictReader(table, delimiter="\t")]
    shutil.rmtree(folder / "cleaned")
    return lines


def write_sides(folder: Path, pairs: list[Pair]) -> list[Path]:
    return [write(folder / name, [pair[side] for pair in pairs]) for side, name in enumerate(("a.src", "a.tgt"))]


def shares(lines: list[int], labels: list[str], kinds: tuple[str, ...]) -> str:
    found, planted = collections.Counter(labels[line - 1] for line in lines), collections.Counter(labels)
    return " | ".join(f"{100 * found[kind] / max(planted[kind], 1):.1f}" for kind in (*kinds, "clean"))


def noise(args: argparse.Namespace, folder: Path) -> None:
    print(f"| Corpus | {' | '.join(KINDS)} | clean | as it is |")
    for corpus in args.corpora:
        pairs = pairs_of(args.data, corpus)
        spoilt, labels = with_noise(pairs, KINDS, 0.4)
        found = shares(rejected_lines(folder, *write_sides(folder, spoilt)), labels, KINDS)
        lost = len(rejected_lines(folder, *write_sides(folder, pairs)))
        print(f"| {corpus} | {found} | {100 * lost / len(pairs):.2f} |", flush=True)


def memory(args: argparse.Namespace, folder: Path) -> None:
    print(f"| Corpus | With | {' | '.join(MEMORY_KINDS)} | clean |")
    for corpus in args.corpora:
        if CORPORA[corpus] != ("en", "de"):
            continue
        spoilt, labels = with_noise(pairs_of(args.data, corpus)[:1000], MEMORY_KINDS, 0.15)
        unit = '<tu><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="de"><seg>{}</seg></tuv></tu>'
        units = [unit.format(*map(html.escape, pair)) for pair in spoilt]
        start = '<tmx version="1.4"><header srclang="en"/><body>'  # So that each unit's line is its number.
        tmx = write(folder / "a.tmx", [start + units[0], *units[1:], "</body></tmx>"])
        for name, options in (("the model", ["--checkpoint_path", args.model]), ("rules only", [])):
            found = shares(rejected_lines(folder, tmx, *options), labels, MEMORY_KINDS)
            print(f"| {corpus} | {name} | {found} |", flush=True)


def write_large(folder: Path, pairs: list[Pair], count: int) -> list[Path]:
    """Each is a pair with a short one behind it, so that nearly all are different."""
    rng = random.Random(1)
    short = sorted(pairs, key=lambda pair: len(pair[1]))[: len(pairs) // 10]
    with (folder / "a.src").open("w") as sources, (folder / "a.tgt").open("w") as targets:
        for start in range(0, count, 100_000):
            size = min(100_000, count - start)
            joined = list(zip(rng.choices(pairs, k=size), rng.choices(short, k=size), strict=True))
            for side, file in enumerate((sources, targets)):
                file.writelines(f"{first[side]} {second[side]}\n" for first, second in joined)
    return [folder / "a.src", folder / "a.tgt"]


def speed(args: argparse.Namespace, folder: Path) -> None:
    print("| Corpus | Pairs | MB | Seconds | Peak MiB |")
    for corpus in args.corpora:
        for count in args.pairs:
            files = write_large(folder, pairs_of(args.data, corpus), count)
            start = time.monotonic()
            _, peak = run_measured([str(workloads.BINARY), "clean", *map(str, files), "--output_dir", f"{folder}/out"])
            seconds, size = time.monotonic() - start, sum(file.stat().st_size for file in files)
            print(f"| {corpus} | {count:,} | {size // 10**6:,} | {seconds:.1f} | {peak >> 20:,} |", flush=True)
            shutil.rmtree(folder / "out")


def main() -> None:
    stages = {"noise": noise, "memory": memory, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage", choices=stages)
    parser.add_argument("data", type=Path, help="the folder that holds the corpora's folders")
    parser.add_argument("--corpora", nargs="+", choices=CORPORA, default=list(CORPORA))
    parser.add_argument("--model", type=Path, help="for memory: one that translates English to German")
    parser.add_argument("--pairs", nargs="+", type=int, default=[1_000_000], help="for speed")
    args = parser.parse_args()
    if args.stage == "memory" and not args.model:
        parser.error("memory needs --model")
    with tempfile.TemporaryDirectory() as folder:
        stages[args.stage](args, Path(folder))


if __name__ == "__main__":
    main()
