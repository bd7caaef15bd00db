"""Trains small projects with OpenNMT-tf 2.32, and records what it gives for them: greedy translations, scores, and
one more update. It needs a Python of 3.11 or less with OpenNMT-tf==2.32.0 and tensorflow==2.12.*.
opennmt_agreement.py compares nmt-train with these records, and tests/fixtures/opennmt-tf is the project `tiny`."""

import argparse
import gzip
import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pyonmttok  # type: ignore[import-not-found]
from workloads import REPO, Settings

# OpenNMT-tf takes mixed precision only on a GPU, unless it is forced.
MAIN = """from opennmt.bin import main; from opennmt.utils import misc
enable = misc.enable_mixed_precision; misc.enable_mixed_precision = lambda: enable(force=True); main.main()"""
MODEL = """import opennmt
import tensorflow as tf


class Small(opennmt.models.Transformer):
    def __init__(self):
        super().__init__({})


model = Small
"""
SMALL = (
    "num_layers=2, num_units=64, num_heads=4, ffn_inner_dim=128, dropout=0.0, attention_dropout=0.0, ffn_dropout=0.0"
)
SHARE = "share_embeddings=opennmt.models.EmbeddingsSharingLevel."
JOINERS = {"mode": "aggressive", "joiner_annotate": True}
MARKUP = JOINERS | {"case_markup": True, "preserve_placeholders": True, "segment_numbers": True}


@dataclass
class Project:
    arguments: str
    tokenizer: Settings
    steps: int = 800
    shares_vocabulary: bool = False
    data: Settings = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)


PROJECTS = {
    "separate": Project(SMALL, JOINERS),
    "shared": Project(
        f"{SMALL}, {SHARE}ALL, pre_norm=False, ffn_activation=tf.nn.gelu, output_layer_bias=False", MARKUP, 800, True
    ),
    "relative": Project(
        f"{SMALL}, {SHARE}TARGET, position_encoder_class=None, maximum_relative_position=8, mha_bias=False",
        {"mode": "conservative", "spacer_annotate": True},
        data={"source_sequence_controls": {"start": True, "end": True}},
    ),
    "mixed": Project(f"{SMALL}, {SHARE}SOURCE_TARGET_INPUT", JOINERS, 150, True, flags=["--mixed_precision"]),
    "tiny": Project(SMALL.replace("=2", "=1").replace("=64", "=16").replace("=128", "=16"), MARKUP, 600, True),
}


def opennmt(*arguments: object) -> str:
    command = [sys.executable, "-c", MAIN, "--config", "config.yml", "--auto_config", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(result.stderr[-3000:])
    return result.stdout + result.stderr


def write_text(name: str, multi30k: Path) -> None:
    for side, language in [("src", "en"), ("tgt", "de")]:
        if name == "tiny":
            train, test = ((REPO / f"data/{use}.{side}").read_text().splitlines(True) for use in ("train", "test"))
        else:
            texts = (gzip.decompress((multi30k / f"{use}.{language}.gz").read_bytes()) for use in ("train", "val"))
            train, test = (text.decode().splitlines(True) for text in texts)
        Path(f"train.{side}").write_text("".join(train))
        Path(f"test.{side}").write_text("".join(test[: 20 if name == "tiny" else 500]))
        Path(f"update.{side}").write_text("".join(train[:16]))


def write_project(name: str, project: Project) -> None:
    learner = pyonmttok.BPELearner(pyonmttok.Tokenizer(**project.tokenizer), symbols=100 if name == "tiny" else 1000)
    for side in ("src", "tgt"):
        learner.ingest_file(f"train.{side}")
    learner.learn("bpe.model")
    Path("tokenizer.yml").write_text(json.dumps(project.tokenizer | {"bpe_model_path": "bpe.model"}))
    data = {"train_features_file": "train.src", "train_labels_file": "train.tgt", **project.data}
    for side, own in [("source", "train.src"), ("target", "train.tgt")]:
        data |= {f"{side}_tokenization": "tokenizer.yml", f"{side}_vocabulary": f"{side}.vocab"}
        build = [sys.executable, "-m", "opennmt.bin.build_vocab", "--tokenizer_config", "tokenizer.yml"]
        build += [
            "--save_vocab",
            f"{side}.vocab",
            *(["train.src", "train.tgt"] if project.shares_vocabulary else [own]),
        ]
        subprocess.run(build, check=True, capture_output=True)
    params = {"optimizer": "Adam", "learning_rate": 0.7, "decay_params": {"model_dim": 64, "warmup_steps": 200}}
    params |= {"beam_width": 1, "maximum_decoding_length": 60}
    train = {"batch_size": 1000, "effective_batch_size": None, "max_step": project.steps, "save_summary_steps": 1}
    train |= {"save_checkpoints_steps": 50, "keep_checkpoint_max": 3, "average_last_checkpoints": 3}
    config = {"model_dir": "run", "data": data, "params": params, "train": train}
    Path("config.yml").write_text(json.dumps(config, indent=1))
    Path("model.py").write_text(MODEL.format(project.arguments))
    one_update = {"batch_type": "examples", "batch_size": 16, "max_step": project.steps + 1}
    one_update |= {"average_last_checkpoints": 0, "length_bucket_width": None}
    files = {"train_features_file": "update.src", "train_labels_file": "update.tgt"}
    Path("update.yml").write_text(json.dumps({"model_dir": "next", "data": files, "train": one_update}, indent=1))


def record(project: Project) -> None:
    opennmt("--model", "model.py", "--seed", 1, *project.flags, "train")
    for label, folder in [("last", "run"), ("average", "run/avg")]:
        opennmt(
            "--checkpoint_path", folder, "infer", "--features_file", "test.src", "--predictions_file", f"{label}.hyp"
        )
    opennmt("score", "--features_file", "test.src", "--predictions_file", "test.tgt", "--output_file", "last.scores")
    # Always in float32, since the rounding of float16 alone moves an update by 2%.
    log = opennmt(
        "--config", "config.yml", "update.yml", "--model", "model.py", "--checkpoint_path", "run",
        "train", "--continue_from_checkpoint",
    )  # fmt: skip
    Path("update.log").write_text(next(line[line.index("Step =") :] for line in log.splitlines() if "Step =" in line))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("multi30k", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("names", nargs="*", default=list(PROJECTS))
    options = parser.parse_args()
    multi30k, output = options.multi30k.resolve(), options.output.resolve()
    for name in options.names:
        (output / name).mkdir(parents=True)
        os.chdir(output / name)
        write_text(name, multi30k)
        write_project(name, PROJECTS[name])
        record(PROJECTS[name])


if __name__ == "__main__":
    main()
