"""Trains Japanese to English as init sets it up for a given time, and scores the test set.

It needs free cores. The minutes include those of init.
"""

import argparse
import json
import time
from pathlib import Path

from workloads import BINARY, events, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kyoto", type=Path)
    parser.add_argument("project", type=Path, help="a new folder")
    parser.add_argument("max_time", help="such as 20m")
    options = parser.parse_args()
    program = [str(BINARY), "--device", "cpu"]
    project = options.project
    train, valid, test = (
        [str(options.kyoto / f"{name}.{side}.gz") for side in ("ja", "en")] for name in ("train", "valid", "test")
    )

    budget = ["--validation", *valid, "--max_time", options.max_time]
    start = time.monotonic()
    started = run([*program, "init", *train, "--output_dir", str(project), *budget])
    print(started.stderr + started.stdout)
    run([*program, "--config", str(project / "config.yml"), "train", "--with_eval"])
    minutes = (time.monotonic() - start) / 60

    translations = ["--predictions_file", str(project / "test.hypotheses")]
    run([*program, "--model_dir", str(project / "run"), "infer", "--features_file", test[0], *translations])
    score = json.loads(run([str(BINARY), "bleu", *translations, "--labels_file", test[1]]).stdout)["score"]
    tokens = sum(event["target_tokens"] for event in events(project / "run", "train"))
    validation = events(project / "run", "eval")[-1]["bleu"]
    print(f"{minutes:.1f} minutes, {tokens:,} target tokens, validation BLEU {validation:.2f}, test BLEU {score:.2f}")


if __name__ == "__main__":
    main()
