"""A translator adapts t5-small, and later adds 500 segments. Is it better to start again, or to go on?"""

import argparse
import json
import random
import shlex
from pathlib import Path

from workloads import events, nmt, read, write

OLD, NEW, NEIGHBOURS, EPOCHS = 1500, 500, 200, 3


def adapt(folder: Path, start: Path, *text: Path | str) -> None:
    printed = nmt("init", *text, "--checkpoint_path", start, "--output_dir", folder)
    nmt(*shlex.split(printed)[1:-1], "--set", f"train.max_epochs={EPOCHS}")


def bleu(project: Path, files: list[Path]) -> float:
    scoring = ["eval", "--features_file", files[0], "--labels_file", files[1]]
    return float(json.loads(nmt("--config", project / "config.yml", *scoring))["bleu"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("help_pages", type=Path)
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    folder: Path = options.output
    folder.mkdir()
    pairs = list(zip(*(read(options.help_pages / f"train.{side}.gz") for side in ("en", "de")), strict=True))

    def corpus(name: str, part: list[tuple[str, str]]) -> list[Path]:
        return [write(folder / f"{name}.{side}", [pair[i] for pair in part]) for i, side in enumerate(("en", "de"))]

    # Later work is like the new segments, so it is drawn from the same pages.
    rng = random.Random(1)
    later = rng.sample(pairs[OLD : OLD + NEW + NEIGHBOURS], NEW + NEIGHBOURS)
    old, new, neighbours = corpus("old", pairs[:OLD]), corpus("new", later[:NEW]), corpus("later", later[NEW:])
    nmt("import", "--hub", "google-t5/t5-small", "--output_dir", folder / "base")
    first = folder / "first"
    adapt(first, folder / "base", *old)
    valid, test = ([first / f"{use}.{side}" for side in ("en", "de")] for use in ("valid", "test"))
    sets: list[Path | str] = ["--validation", *valid, "--test", *test]
    adapt(folder / "again", folder / "base", *old, *new, *sets)
    adapt(folder / "on-with-all", first / "run", *old, *new, *sets)
    adapt(folder / "on-with-500", first / "run", *corpus("some", rng.sample(pairs[:OLD], NEW)), *new, *sets)

    print("| Model | Target tokens | The first test set | Like the new segments |\n|---|---|---|---|")
    for name in ("first", "again", "on-with-all", "on-with-500"):
        tokens = sum(event["target_tokens"] for event in events(folder / name / "run", "train"))
        print(f"| {name} | {tokens:,} | {bleu(folder / name, test):.1f} | {bleu(folder / name, neighbours):.1f} |")


if __name__ == "__main__":
    main()
