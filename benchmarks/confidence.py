"""How many of a model's worst translations of the help pages are among those that it trusts least.

It needs the tests' Python.
"""

import argparse
import gzip
import json
import tempfile
from collections import Counter
from pathlib import Path

import sacrebleu  # type: ignore[import-not-found]
from workloads import BINARY, run, without_tags, write

WORST = 100


def lowest(values: list[float]) -> set[int]:
    return set(sorted(range(len(values)), key=values.__getitem__)[:WORST])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("text", type=Path, help="the folder of libreoffice-help")
    options = parser.parse_args()
    sources, references = (
        [
            line
            for name in ("valid", "test")
            for line in gzip.decompress((options.text / f"{name}.{side}.gz").read_bytes()).decode().splitlines()
        ]
        for side in ("en", "de")
    )
    with tempfile.TemporaryDirectory() as scratch:
        command = [
            str(BINARY),
            "--checkpoint_path",
            options.model,
            "--set",
            "train.precision=auto",
            "infer={output_format: jsonl, with_scores: true}",
        ]
        output = run([*command, "infer", "--features_file", str(write(Path(scratch, "sources"), sources))]).stdout
    rows = [json.loads(line) for line in output.splitlines()]
    rankings = {
        "the confidence": [row["confidence"] for row in rows],
        "the score over the words": [row["score"] / (len(row["translation"].split()) + 1) for row in rows],
        "the score": [row["score"] for row in rows],
    }
    chrf = sacrebleu.CHRF()
    raw = [row["translation"] for row in rows], references
    for name, sides in (("With tags", raw), ("Without tags", tuple(map(without_tags, raw)))):
        worst = lowest([chrf.sentence_score(ours, [theirs]).score for ours, theirs in zip(*sides, strict=True)])
        print(f"{name}:", ", ".join(f"{len(worst & lowest(values))} by {what}" for what, values in rankings.items()))
    print(
        f"Failed checks in {len(rows)} lines:", dict(Counter(check["kind"] for row in rows for check in row["checks"]))
    )


if __name__ == "__main__":
    main()
