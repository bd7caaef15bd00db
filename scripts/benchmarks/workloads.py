"""The benchmarks' models, and how they run nmt-train."""

import json
import subprocess
from pathlib import Path
from typing import Any

BINARY = Path(__file__).resolve().parents[2] / "build/bin/nmt-train"

Settings = dict[str, Any]


def model(layers: int, width: int, heads: int, ffn: int, **more: Any) -> Settings:
    shape = {"num_layers": layers, "num_units": width, "num_heads": heads, "ffn_inner_dim": ffn}
    return {"share_embeddings": "all", **shape, **more}


MODELS = {
    "TransformerTiny": model(2, 64, 2, 64, share_embeddings="none"),
    "tiny": model(4, 128, 4, 256, attention_dropout=0, ffn_dropout=0),
    "tiny, post-norm, GELU": model(4, 128, 4, 256, pre_norm=False, ffn_activation="gelu"),
    "small": model(3, 256, 4, 1024),
    "base": model(6, 512, 8, 2048),
}


def vocabulary_size(name: str) -> int:
    return 32000 if name == "base" else 8000


def raw_text(folder: Path, name: str) -> Settings:
    files = {"train_features_file": str(folder / "train.en.gz"), "train_labels_file": str(folder / "train.de.gz")}
    return {**files, "subwords": {"vocab_size": vocabulary_size(name), "character_coverage": 1.0}}


def command(model_dir: Path, name: str, data: Settings, train: Settings, *arguments: str) -> list[str]:
    """Writes the configuration (JSON is YAML) and returns the command line. `model_dir` keeps the subwords."""
    model_dir.mkdir(parents=True, exist_ok=True)
    limits = {"batch_type": "tokens", "maximum_features_length": 100, "maximum_labels_length": 100}
    schedule = {"learning_rate": 0.001, "decay_type": "InvSqrtDecay", "decay_params": {"warmup_steps": 100}}
    config = {
        "model_dir": str(model_dir),
        "model": MODELS[name],
        "data": data,
        "params": {"label_smoothing": 0.1, **schedule},
        "train": {**limits, **train},
    }
    (model_dir / "benchmark.yml").write_text(json.dumps(config))
    return [str(BINARY), "--device", "cpu", "--config", str(model_dir / "benchmark.yml"), *arguments]


def run(arguments: list[str]) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(arguments, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(result.stderr[-2000:])
    return result


def events(model_dir: Path, kind: str) -> list[Settings]:
    lines = (model_dir / "metrics.jsonl").read_text().splitlines()
    return [event for event in map(json.loads, lines) if event["event"] == kind]
