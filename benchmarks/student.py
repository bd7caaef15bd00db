"""Distils a student as docs/recipes.md says, and compares it with its teacher in CTranslate2.

It needs the tests' Python. Finished steps are reused.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path

from real_text import bleu
from workloads import REPO, nmt

ROUNDS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path, help="a folder of init's for English to German, with its finished run")
    project = parser.parse_args().project.resolve()
    distilled = project / "distilled.de"
    if not distilled.exists():
        sides = ["--features_file", project / "train.en", "--predictions_file", distilled]
        nmt("--model_dir", project / "run", "infer", *sides)
    configs = ["--config", project / "config.yml", REPO / "configs/student.yml"]
    nmt(*configs, "--model_dir", project / "student", "--set", f"data.train_labels_file={distilled}", "train")
    for name in ("run", "student"):
        options = ["--output_dir", project / f"{name}-int8", "--format", "ctranslate2_int8"]
        nmt("--model_dir", project / name, "export", *options)
    sys.path.append(str(project / "run-int8"))
    from translate import Translator  # type: ignore[import-not-found,unused-ignore]

    sources, references = ((project / f"valid.{side}").read_text().splitlines() for side in ("en", "de"))
    translators = {name: Translator(str(project / f"{name}-int8")) for name in ("run", "student")}
    speeds: dict[str, list[float]] = {name: [] for name in translators}
    for _ in range(ROUNDS):
        for name, translator in translators.items():
            start = time.perf_counter()
            translator.translate(sources)
            speeds[name].append(len(sources) / (time.perf_counter() - start))
    for name, translator in translators.items():
        score = bleu(project, translator.translate(sources), references)
        print(f"{name}: BLEU {score:.2f}, {statistics.median(speeds[name]):.0f} sentences a second")


if __name__ == "__main__":
    main()
