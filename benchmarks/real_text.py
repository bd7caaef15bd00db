"""How the models that init sets up stand real text. It needs the tests' Python. Finished runs in FOLDER are reused."""

import argparse
import json
import os
import random
import re
import sys
from pathlib import Path

from workloads import events, nmt, read, without_tags, write

MAX_TIME = os.environ.get("MAX_TIME", "15m")  # For two free cores. A run that ends by its epochs doesn't depend on it.
PLAIN_TRAINING = "data={augmentation: null, subwords: {split_digits: null}}"
PLAIN_TRANSLATION = "infer={split_sentences: false, match_capitals: false}"
FRAMES = [
    "A man with the number {} on his shirt is running.",
    "A woman stands next to {} boxes.",
    "{} people are sitting in a park.",
    "A boy is waiting for bus {}.",
]


def train(folder: Path, files: list[Path], *settings: str) -> Path:
    """`files` are the training and the validation text."""
    if not folder.exists():
        nmt("init", *files[:2], "--validation", *files[2:], "--output_dir", folder)
    nmt("--config", folder / "config.yml", "--set", f"train.max_time={MAX_TIME}", *settings, "train", "--with_eval")
    updates = events(folder / "run", "train")
    seconds, waiting = (sum(event[key] for event in updates) for key in ("seconds", "data_wait_seconds"))
    print(f"{folder.name}: {updates[-1]['step']} updates in {seconds:.0f} s, {waiting / seconds:.2%} waiting for data")
    return folder / "run"


def translate(model: Path, lines: list[str], *settings: str) -> list[str]:
    options = ["--model_dir", model, "--set", "train.precision=auto", *settings]
    return nmt(*options, "infer", "--features_file", write(model.parent / "input", lines)).split("\n")[:-1]


def bleu(folder: Path, translations: list[str], references: list[str], *options: str) -> float:
    files = [
        "--predictions_file",
        write(folder / "found", translations),
        "--labels_file",
        write(folder / "wanted", references),
    ]
    return float(json.loads(nmt("bleu", *files, *options))["score"])


def keeps_tags(source: str, translation: str) -> bool:
    is_same = sorted(re.findall("<[^>]*>", source)) == sorted(re.findall("<[^>]*>", translation))
    while (shorter := re.sub(r"<(\w+)[^>]*>[^<]*</\1>|<(br|img)[^>]*>", "", translation)) != translation:
        translation = shorter
    return is_same and "<" not in translation


def help_files(data: Path) -> list[Path]:
    return [data / f"libreoffice-help/{name}.{side}.gz" for name in ("train", "valid") for side in ("en", "de")]


def tags(data: Path, folder: Path) -> None:
    model = train(folder / "tags", help_files(data))
    sources, references = (read(data / f"libreoffice-help/test.{side}.gz") for side in ("en", "de"))
    nmt("--model_dir", model, "export", "--output_dir", model.parent / "exported")
    sys.path.append(str(model.parent / "exported"))
    from translate import Translator  # type: ignore[import-not-found,unused-ignore]

    for name, lines in [
        ("infer", translate(model, sources)),
        ("translate.py", Translator(sys.path[-1]).translate(sources)),
    ]:
        kept = [keeps_tags(*pair) for pair in zip(sources, lines, strict=True) if "<" in pair[0]]
        score = bleu(model.parent, without_tags(lines), without_tags(references))
        print(f"{name}: {sum(kept)} of {len(kept)} tagged lines keep their tags; BLEU without the tags {score:.2f}")


def no_tags(data: Path, folder: Path) -> None:
    model = train(
        folder / "no_tags", [write(folder / path.stem, without_tags(read(path))) for path in help_files(data)]
    )
    sources, references = (without_tags(read(data / f"libreoffice-help/test.{side}.gz")) for side in ("en", "de"))
    print(f"BLEU {bleu(model.parent, translate(model, sources), references):.2f}")


def with_swap(line: str, rng: random.Random) -> str:
    place = rng.choice([i for i in range(len(line) - 1) if line[i : i + 2].isalpha() and line[i] != line[i + 1]])
    return line[:place] + line[place + 1] + line[place] + line[place + 2 :]


def in_fours(lines: list[str]) -> list[str]:
    return [" ".join(lines[start : start + 4]) for start in range(0, len(lines), 4)]


def noise(data: Path, folder: Path, is_plain: bool = False) -> None:
    files = [data / f"multi30k/{name}.{side}.gz" for name in ("train", "val") for side in ("en", "de")]
    model = train(folder / "no_means", files, PLAIN_TRAINING) if is_plain else train(folder / "noise", files)
    settings = [PLAIN_TRANSLATION] if is_plain else []
    sources, references = map(read, files[2:])
    clean = translate(model, sources, *settings)
    lowercased = bleu(model.parent, clean, references, "--lowercase")
    print(f"Clean: BLEU {bleu(model.parent, clean, references):.2f}, lowercased {lowercased:.2f}")
    rng = random.Random(0)
    for title, lines, wanted, options in [
        ("Capitals", [line.upper() for line in sources], references, []),
        (
            "Capitals, without infer.match_capitals",
            [line.upper() for line in sources],
            references,
            ["infer.match_capitals=false"],
        ),
        ("One swap a line", [with_swap(line, rng) for line in sources], references, []),
        ("Four sentences a line", in_fours(sources), in_fours(references), []),
        (
            "Four, without infer.split_sentences",
            in_fours(sources),
            in_fours(references),
            ["infer.split_sentences=false"],
        ),
    ]:
        score = bleu(model.parent, translate(model, lines, *settings, *options), wanted, "--lowercase")
        print(f"{title}: {score:.2f}, or {score / lowercased:.0%}", flush=True)
    numbers = [str(rng.randrange(10 ** (1 + i % 5), 10 ** (2 + i % 5))) for i in range(200)]
    translations = translate(model, [rng.choice(FRAMES).format(number) for number in numbers], *settings)
    kept = sum(number in re.findall("[0-9]+", line) for number, line in zip(numbers, translations, strict=True))
    print(f"Numbers: {kept} of 200 survive")


def no_means(data: Path, folder: Path) -> None:
    noise(data, folder, is_plain=True)


def main() -> None:
    runs = {"tags": tags, "no_tags": no_tags, "noise": noise, "no_means": no_means}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", choices=runs)
    parser.add_argument("data", type=Path, help="a folder with multi30k and libreoffice-help")
    parser.add_argument("folder", type=Path, help="where the runs go")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    runs[options.run](options.data.resolve(), options.folder.resolve())  # type: ignore[operator]


if __name__ == "__main__":
    main()
