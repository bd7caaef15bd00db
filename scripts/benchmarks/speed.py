"""Trains workload "small" with nmt-train and with OpenNMT-py in turn, and prints real target tokens per second."""

import argparse
import json
import re
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from workloads import command, events, raw_text, run

PEER_PACKAGES = ["OpenNMT-py==3.5.1", "numpy<2", "sentencepiece"]
UPDATE_TOKENS = 2048
STEPS_PER_REPORT = 10
STEPS = 40  # The first report is the warm-up.

# Run by the peer's Python: gives it the same pieces, by number, since it splits on any kind of space.
TOKENIZE = """
import gzip, sys, sentencepiece
model, corpus, folder = sys.argv[1:]
pieces = sentencepiece.SentencePieceProcessor(model_file=model)
for side in ["en", "de"]:
    with open(f"{folder}/train.{side}", "w") as output:
        for line in gzip.open(f"{corpus}/train.{side}.gz", "rt"):
            print(*pieces.encode(line.rstrip("\\n")), file=output)
with open(f"{folder}/vocabulary", "w") as output:
    for i in range(4, len(pieces)):
        print(i, 1, sep="\\t", file=output)
"""


def time_nmt_train(corpus: Path, folder: Path) -> float:
    shutil.rmtree(folder / f"ckpt-{STEPS}", ignore_errors=True)
    train = {"batch_size": UPDATE_TOKENS, "max_step": STEPS, "save_summary_steps": STEPS_PER_REPORT}
    run(command(folder, "small", raw_text(corpus, "small"), train, "train"))
    return float(statistics.harmonic_mean(e["target_tokens"] / e["seconds"] for e in events(folder, "train")[1:]))


def time_peer(python: str, folder: Path) -> float:
    config = {
        "data": {"corpus_1": {"path_src": str(folder / "train.en"), "path_tgt": str(folder / "train.de")}},
        "src_vocab": str(folder / "vocabulary"), "share_vocab": True, "save_model": str(folder / "peer"),
        "encoder_type": "transformer", "decoder_type": "transformer", "position_encoding": True, "layers": 3,
        "hidden_size": 256, "word_vec_size": 256, "heads": 4, "transformer_ff": 1024, "self_attn_type": "scaled-dot",
        "share_embeddings": True, "share_decoder_embeddings": True, "dropout": [0.1], "attention_dropout": [0.1],
        "param_init": 0, "param_init_glorot": True, "label_smoothing": 0.1, "normalization": "tokens",
        "optim": "adam", "learning_rate": 0.2, "decay_method": "noam", "warmup_steps": 100, "max_grad_norm": 0,
        "batch_type": "tokens", "batch_size": UPDATE_TOKENS, "train_steps": STEPS, "report_every": STEPS_PER_REPORT,
        "bucket_size": 29000, "num_workers": 0, "seed": 1,  # Sorting the whole corpus gives it the least padding.
    }  # fmt: skip
    (folder / "peer.yml").write_text(json.dumps(config, indent=1))
    log = run([python, "-m", "onmt.bin.train", "-config", str(folder / "peer.yml")]).stderr
    return float(statistics.harmonic_mean(float(rate) for rate in re.findall(r"/ *(\d+) tok/s", log)[1:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("multi30k", type=Path, help="the folder with train.en.gz and train.de.gz")
    parser.add_argument("peer", type=Path, help="OpenNMT-py's virtual environment; installed from PyPI if absent")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    python = str(options.peer / "bin/python")
    if not options.peer.exists():
        run([sys.executable, "-m", "venv", str(options.peer)])
        run([python, "-m", "pip", "install", *PEER_PACKAGES])
    print("| Round | nmt-train | OpenNMT-py | Ratio |\n|---|---|---|---|")
    ratios = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number in range(1, options.rounds + 1):
            ours = time_nmt_train(options.multi30k, folder)
            run([python, "-c", TOKENIZE, str(folder / "sentencepiece.model"), str(options.multi30k), name])
            theirs = time_peer(python, folder)
            ratios.append(ours / theirs)
            print(f"| {number} | {ours:,.0f} | {theirs:,.0f} | {ratios[-1]:.2f} |", flush=True)
    print(f"Median ratio: {statistics.median(ratios):.2f}")


if __name__ == "__main__":
    main()
