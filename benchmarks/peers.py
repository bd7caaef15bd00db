"""How each peer trains a workload: from PyPI, in an environment of its own, on the same pieces and in float32."""

import json
import os
import re
import shutil
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from workloads import MODELS, Settings, run, run_measured

# Run by a peer's Python: gives the pieces by number, since the peers split on any kind of space.
TOKENIZE = """
import gzip, sys, sentencepiece
corpus, folder = sys.argv[1:]
pieces = sentencepiece.SentencePieceProcessor(model_file=f"{folder}/sentencepiece.model")
files = [gzip.open(f"{corpus}/train.{side}.gz") for side in ["en", "de"]]
sides = [[pieces.encode(line.decode().rstrip("\\n")) for line in file] for file in files]
pairs = [pair for pair in zip(*sides) if all(0 < len(side) <= 100 for side in pair)]
for name, side in zip(["source", "target"], zip(*pairs)):
    open(f"{folder}/{name}", "w").writelines(" ".join(map(str, ids)) + "\\n" for ids in side)
open(f"{folder}/counts", "w").writelines(f"{i}\\t1\\n" for i in range(4, len(pieces)))
open(f"{folder}/marian.vocab", "w").writelines(f"{i}\\n" for i in ["</s>", "<unk>", *range(2, len(pieces))])
"""


@dataclass(frozen=True)
class Job:
    name: str
    folder: Path  # Holds what TOKENIZE wrote.
    update: int
    report_every: int
    steps: int  # The first report is the warm-up.


def shared_settings(job: Job) -> tuple[Settings, Settings, Settings]:
    """The keys that OpenNMT-py and Eole have in common: for data, the model and training."""
    shape = MODELS[job.name]
    data = {
        "data": {"corpus_1": {"path_src": str(job.folder / "source"), "path_tgt": str(job.folder / "target")}},
        "src_vocab": str(job.folder / "counts"), "share_vocab": True, "report_every": job.report_every, "seed": 1,
    }  # fmt: skip
    model = {
        "layers": shape["num_layers"], "hidden_size": shape["num_units"], "heads": shape["num_heads"],
        "transformer_ff": shape["ffn_inner_dim"], "share_embeddings": True, "share_decoder_embeddings": True,
    }  # fmt: skip
    training = {
        "dropout": [0.1], "attention_dropout": [0.1], "label_smoothing": 0.1, "normalization": "tokens",
        "learning_rate": 0.2, "decay_method": "noam", "warmup_steps": 100, "max_grad_norm": 0, "batch_type": "tokens",
        "batch_size": job.update, "train_steps": job.steps, "num_workers": 0, "optim": "adam",
        "bucket_size": 29000,  # Sorting the whole corpus gives the least padding.
    }  # fmt: skip
    return data, model, training


def run_yaml_peer(arguments: list[str], config: Settings, job: Job) -> tuple[float, int]:
    (job.folder / "peer.yml").write_text(json.dumps(config, indent=1))
    log, resident = run_measured([*arguments, "-config", str(job.folder / "peer.yml")])
    return statistics.harmonic_mean(float(rate) for rate in re.findall(r"/ *(\d+) tok/s", log)[1:]), resident


def opennmt_settings(job: Job) -> Settings:
    data, model, training = shared_settings(job)
    return data | model | training | {
        "save_model": str(job.folder / "opennmt/model"),  # nmt-train refuses a model_dir that has its files.
        "encoder_type": "transformer", "decoder_type": "transformer",
        "position_encoding": True, "word_vec_size": model["hidden_size"], "self_attn_type": "scaled-dot",
        "param_init": 0, "param_init_glorot": True,
    }  # fmt: skip


def train_opennmt(python: Path, job: Job) -> tuple[float, int]:
    return run_yaml_peer([str(python), "-m", "onmt.bin.train"], opennmt_settings(job), job)


def train_eole(python: Path, job: Job) -> tuple[float, int]:
    data, model, training = shared_settings(job)
    embeddings = {"word_vec_size": model["hidden_size"], "position_encoding_type": "SinusoidalInterleaved"}
    training |= {"model_path": str(job.folder / "eole"), "compute_dtype": "fp32", "self_attn_backend": "pytorch"}
    training |= {"param_init_method": "xavier_uniform"}
    config = data | {"model": model | {"architecture": "transformer", "embeddings": embeddings}, "training": training}
    return run_yaml_peer([str(python.with_name("eole")), "train"], config, job)


def train_marian(python: Path, job: Job) -> tuple[float, int]:
    """One thread for each share of the batch, which is its fastest way. Its rate counts source tokens."""
    shape, folder, cores = MODELS[job.name], job.folder, len(os.sched_getaffinity(0))
    layers = shape["num_layers"]
    options = f"""--type transformer --model {folder}/marian.npz --no-reload --overwrite --seed 1
        --train-sets {folder}/source {folder}/target --vocabs {folder}/marian.vocab {folder}/marian.vocab
        --enc-depth {layers} --dec-depth {layers} --dim-emb {shape["num_units"]} --tied-embeddings-all
        --transformer-heads {shape["num_heads"]} --transformer-dim-ffn {shape["ffn_inner_dim"]}
        --transformer-ffn-activation relu --transformer-preprocess n --transformer-postprocess da
        --transformer-postprocess-top n --transformer-dropout 0.1 --transformer-dropout-attention 0.1
        --transformer-dropout-ffn 0.1 --label-smoothing 0.1 --clip-norm 0 --max-length 101
        --mini-batch-words {job.update} --mini-batch 1000 --maxi-batch 100 --maxi-batch-sort trg
        --cpu-threads {cores} --sync-sgd --workspace 3000 --after {job.steps}u --disp-freq {job.report_every}"""
    script = "import sys, pymarian; pymarian.Trainer(sys.argv[1]).train()"
    log, resident = run_measured([str(python), "-c", script, " ".join(options.split())])
    rate = statistics.harmonic_mean(float(rate) for rate in re.findall(r"([\d.]+) words/s", log)[1:])
    source, target = (
        (text := (folder / side).read_text()).count("\n") + len(text.split()) for side in ["source", "target"]
    )
    return rate * target / source, resident


OPENNMT_TF_MODEL = """
import opennmt
def model():
    return opennmt.models.Transformer(
        num_layers={num_layers}, num_units={num_units}, num_heads={num_heads}, ffn_inner_dim={ffn_inner_dim},
        source_inputter=opennmt.inputters.WordEmbedder({num_units}),
        target_inputter=opennmt.inputters.WordEmbedder({num_units}),
        share_embeddings=opennmt.models.EmbeddingsSharingLevel.ALL)
"""


def train_opennmt_tf(python: Path, job: Job) -> tuple[float, int]:
    """It counts no tokens in its first two steps, so its warm-up has at least those."""
    folder, warm_up = job.folder, max(job.report_every, 2)
    shutil.rmtree(folder / "opennmt-tf", ignore_errors=True)
    (folder / "tf_model.py").write_text(OPENNMT_TF_MODEL.format(**MODELS[job.name]))
    words = [line.split()[0] for line in (folder / "counts").read_text().splitlines()]
    (folder / "tf.vocab").write_text("\n".join(["<blank>", "<s>", "</s>", *words]) + "\n")
    files = {"train_features_file": "source", "train_labels_file": "target"}
    files |= {"source_vocabulary": "tf.vocab", "target_vocabulary": "tf.vocab"}
    train = {
        "batch_size": job.update, "effective_batch_size": None, "max_step": warm_up + job.steps - job.report_every,
        "save_summary_steps": job.report_every, "average_last_checkpoints": 0, "maximum_labels_length": 101,
    }  # fmt: skip
    data = {key: str(folder / name) for key, name in files.items()}
    (folder / "peer.yml").write_text(
        json.dumps({"model_dir": str(folder / "opennmt-tf"), "data": data, "train": train})
    )
    options = ["--model", str(folder / "tf_model.py"), "--config", str(folder / "peer.yml"), "--auto_config", "train"]
    log, resident = run_measured([str(python.with_name("onmt-main")), *options])
    rates = re.findall(r"(\d+) target\)", log)[warm_up // job.report_every :]
    return statistics.harmonic_mean(map(float, rates)), resident


@dataclass(frozen=True)
class Peer:
    name: str
    packages: list[str]
    train: Callable[[Path, Job], tuple[float, int]]  # Target tokens per second, and peak resident bytes.

    def install(self, environments: Path) -> Path:
        folder = environments / self.name
        if not (folder / ".complete").exists():
            run([sys.executable, "-m", "venv", str(folder)])
            run([str(folder / "bin/pip"), "install", "--no-compile", "sentencepiece", *self.packages])
            (folder / ".complete").touch()
        return folder / "bin/python"


PEERS = [
    Peer("OpenNMT-py", ["OpenNMT-py==3.5.1", "numpy<2"], train_opennmt),
    Peer("Eole", ["eole", "aiohttp"], train_eole),
    Peer("Marian", ["pymarian"], train_marian),
    Peer("OpenNMT-tf", ["OpenNMT-tf==2.32.0", "tensorflow==2.12.*"], train_opennmt_tf),  # Python 3.11 at most.
]
