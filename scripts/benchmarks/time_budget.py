"""Trains Japanese to English as init sets it up for a given time, and scores the test set. It needs free cores."""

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
    parser.add_argument("--earlier", type=Path, help="an nmt-train whose init has no --max_time, to run instead")
    options = parser.parse_args()
    program = [str(options.earlier or BINARY), "--device", "cpu"]
    project = options.project
    train, valid, test = (
        [str(options.kyoto / f"{name}.{side}.gz") for side in ("ja", "en")] for name in ("train", "valid", "test")
    )

    # The earlier init takes its validation set from the training files.
    budget = [] if options.earlier else ["--validation", *valid, "--max_time", options.max_time]
    started = run([*program, "init", *train, "--output_dir", str(project), *budget])
    print(started.stderr + started.stdout)
    limit = ["--set", f"train.max_time={options.max_time}"] if options.earlier else []
    start = time.monotonic()
    run([*program, "--config", str(project / "config.yml"), *limit, "train", "--with_eval"])
    minutes = (time.monotonic() - start) / 60

    translations = ["--predictions_file", str(project / "test.hypotheses")]
    run([*program, "--model_dir", str(project / "run"), "infer", "--features_file", test[0], *translations])
    score = json.loads(run([str(BINARY), "bleu", *translations, "--labels_file", test[1]]).stdout)["score"]
    tokens = sum(event["target_tokens"] for event in events(project / "run", "train"))
    validation = events(project / "run", "eval")[-1]["bleu"]
    print(f"{minutes:.1f} minutes, {tokens:,} target tokens, validation BLEU {validation:.2f}, test BLEU {score:.2f}")


if __name__ == "__main__":
    main()
