"""Compares nmt-train with what OpenNMT-tf gave for the projects that opennmt_projects.py trained."""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np  # type: ignore[import-not-found]
from safetensors.numpy import load_file  # type: ignore[import-not-found]
from workloads import events, nmt


def in_project(*arguments: object) -> list[str]:
    return nmt("--config", "config.yml", "--auto_config", *arguments).splitlines()


def share_equal(checkpoint: str, record: str) -> float:
    ours = in_project("--checkpoint_path", checkpoint, "infer", "--features_file", "test.src")
    return float(np.mean([a == b for a, b in zip(ours, Path(record).read_text().splitlines(), strict=True)]))


def largest_score_difference() -> float:
    ours = in_project("score", "--features_file", "test.src", "--predictions_file", "test.tgt")
    theirs = Path("last.scores").read_text().splitlines()
    return max(abs(float(a.split()[0]) - float(b.split()[0])) for a, b in zip(ours, theirs, strict=True))


def weights_in(model_dir: Path) -> np.ndarray:
    tensors = load_file(next(model_dir.glob("ckpt-*/model.safetensors")))
    return np.concatenate([tensors[name].ravel() for name in sorted(tensors)])


def first_update(scratch: Path) -> tuple[float, float]:
    """The relative difference of the losses, and the distance between the weights over the distance moved."""
    for name in ("run", "next"):
        in_project("import", "--input_dir", name, "--output_dir", scratch / name)
    going_on = ["--checkpoint_path", "run", "train", "--continue_from_checkpoint"]
    in_project("--config", "config.yml", "update.yml", "--model_dir", scratch / "ours", *going_on)
    before, theirs, ours = (weights_in(scratch / name) for name in ("run", "next", "ours"))
    their_loss = float(Path("update.log").read_text().split()[-1])
    loss_difference = abs(events(scratch / "ours", "train")[0]["loss"] / their_loss - 1)
    return loss_difference, float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs - before))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", type=Path)
    print("| Project | Equal lines | Of its average | Scores | Next loss | Next weights |\n|---|---|---|---|---|---|")
    for project in sorted(parser.parse_args().projects.resolve().iterdir()):
        os.chdir(project)
        with tempfile.TemporaryDirectory() as scratch:
            differences = [largest_score_difference(), *first_update(Path(scratch))]
        shares = [f"{share_equal(*each):.1%}" for each in [("run", "last.hyp"), ("run/avg", "average.hyp")]]
        print("|", " | ".join([project.name, *shares, *(f"{each:.1e}" for each in differences)]), "|", flush=True)


if __name__ == "__main__":
    main()
