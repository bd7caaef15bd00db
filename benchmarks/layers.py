"""What each option of the architecture costs in speed, and whether the memory estimate follows it."""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

from memory import autotune
from workloads import MODELS, Settings, command, raw_text, run, tokens_per_second

# Changes to "small". A gated layer has three matrices, so two thirds of the width gives as many parameters.
TIMED: dict[str, Settings] = {
    "Plain": {},
    "RMSNorm, SwiGLU and rotary positions": {
        "norm": "rms",
        "ffn_gated": True,
        "ffn_activation": "swish",
        "ffn_inner_dim": 688,
        "positions": "rotary",
    },
    "Relative positions": {"maximum_relative_position": 20},
    "Bucket bias": {"positions": "buckets"},
}
OTHERS: dict[str, Settings] = {
    "Post-norm": {"pre_norm": False},
    "RMSNorm": {"norm": "rms"},
    "Tanh GELU": {"ffn_activation": "gelu_tanh"},
    "Gated ReLU": {"ffn_gated": True},
    "Rotary positions": {"positions": "rotary"},
    "Heads of 96": {"head_dim": 96},
    "No biases or scales": dict.fromkeys(["mha_bias", "ffn_bias", "scale_attention_scores", "scale_embeddings"], False),
    "Unlike stacks": {"num_layers": [4, 1], "num_units": [320, 192], "share_embeddings": "target"},
}


def measure_speed(folder: Path, data: Settings, rounds: int) -> None:
    train = {"batch_size": 2048, "max_step": 20, "save_summary_steps": 5}
    rates: dict[str, list[float]] = {name: [] for name in TIMED}
    for _ in range(rounds):
        for name, each in rates.items():
            run(command(folder, name, data, train, "train"))
            each.append(tokens_per_second(folder))
            shutil.rmtree(folder / "ckpt-20")
    print("| Layers | Tokens/s | Over the plain model |\n|---|---|---|")
    for name, each in rates.items():
        ratio = statistics.median(rate / plain for rate, plain in zip(each, rates["Plain"], strict=True))
        print(f"| {name} | {statistics.median(each):,.0f} | {ratio:.2f} |")


def compare_estimates(folder: Path, data: Settings) -> None:
    print("| Layers | Largest | Estimate | In bfloat16, recomputing | Estimate |\n|---|---|---|---|---|")
    for name in TIMED | OTHERS:
        row = [name]
        for precision, recompute in [("float32", False), ("bfloat16", True)]:
            train = {"memory_limit": "200MiB", "precision": precision, "recompute": recompute}
            found, predicted = (autotune(folder, name, data, train, *flags)["largest"] for flags in ([], ["--predict"]))
            row += [f"{found:,}", f"{predicted / found - 1:+.1%}"]
        print("|", " | ".join(row), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "estimates"])
    parser.add_argument("corpus", type=Path, help="a folder with train.en.gz and train.de.gz")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    MODELS.update({name: MODELS["small"] | changes for name, changes in (TIMED | OTHERS).items()})
    data = raw_text(options.corpus, "small")
    with tempfile.TemporaryDirectory() as folder:
        if options.part == "speed":
            measure_speed(Path(folder), data, options.rounds)
        else:
            compare_estimates(Path(folder), data)


if __name__ == "__main__":
    main()
