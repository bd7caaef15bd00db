"""The benchmarks' models, and how they run nmt-train."""

import gzip
import html
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

REPO = Path(__file__).resolve().parents[1]
BINARY = Path(os.environ.get("NMT_TRAIN_TEST_BINARY", REPO / "build/bin/nmt-train"))

Settings = dict[str, Any]


def model(layers: int, width: int, heads: int, ffn: int, **more: Any) -> Settings:
    shape = {"num_layers": layers, "num_units": width, "num_heads": heads, "ffn_inner_dim": ffn}
    return {"share_embeddings": "all", **shape, **more}


MODELS = {
    "TransformerTiny": model(2, 64, 2, 64, share_embeddings="none"),
    "Transformer": model(6, 512, 8, 2048, share_embeddings="none"),
    "TransformerBig": model(6, 1024, 16, 4096, share_embeddings="none"),
    "tiny": model(4, 128, 4, 256, attention_dropout=0, ffn_dropout=0),
    "tiny, post-norm, GELU": model(4, 128, 4, 256, pre_norm=False, ffn_activation="gelu"),
    "small": model(3, 256, 4, 1024),
    "base": model(6, 512, 8, 2048),
    "big": model(6, 1024, 16, 4096),
    "NLLB-600M": model(12, 1024, 16, 4096, ffn_dropout=0),
}


def vocabulary_size(name: str) -> int:
    return 32000 if name == "base" else 8000


def raw_text(folder: Path, name: str) -> Settings:
    files = {"train_features_file": str(folder / "train.en.gz"), "train_labels_file": str(folder / "train.de.gz")}
    return {**files, "subwords": {"vocab_size": vocabulary_size(name), "character_coverage": 1.0}}


def command(
    model_dir: Path,
    name: str,
    data: Settings,
    train: Settings,
    *arguments: str,
    binary: Path = BINARY,
    device: str = "cpu",
) -> list[str]:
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
    return [str(binary), "--device", device, "--config", str(model_dir / "benchmark.yml"), *arguments]


def run(arguments: list[str]) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(arguments, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(result.stderr[-2000:])
    return result


def nmt(*arguments: object) -> str:
    return run([str(BINARY), "--device", "cpu", *map(str, arguments)]).stdout


def read(path: Path) -> list[str]:
    return gzip.decompress(path.read_bytes()).decode().split("\n")[:-1]


def write(path: Path, lines: list[str]) -> Path:
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def without_tags(lines: list[str]) -> list[str]:
    return [html.unescape(re.sub("<[^>]*>", "", line)) for line in lines]


def events(model_dir: Path, kind: str) -> list[Settings]:
    lines = (model_dir / "metrics.jsonl").read_text().split("\n")[:-1]  # A run may be writing the last.
    return [event for event in map(json.loads, lines) if event["event"] == kind]


def tokens_per_second(model_dir: Path) -> float:
    """The first report is the warm-up."""
    timed = events(model_dir, "train")[1:]
    return float(sum(event["target_tokens"] for event in timed) / sum(event["seconds"] for event in timed))


def run_measured(arguments: list[str]) -> tuple[str, int]:
    """Returns all that it printed, and its peak resident memory in bytes."""
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        process = subprocess.Popen(arguments, stdout=output, stderr=output)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        output.seek(0)
        log = output.read()
    if process.returncode != 0:
        raise RuntimeError(log[-2000:])
    return log, usage.ru_maxrss * 1024
