"""Trains variants of a recipe on equal numbers of target tokens, and tabulates their validation scores.

A variant is a name from this file, a setting such as params.learning_rate=0.02, or several of them joined by "+".
Finished runs in FOLDER are reused. No test set is read.
"""

import argparse
import json
import shutil
from pathlib import Path

from workloads import BINARY, Settings, events, model, run

CORPORA = {"multi30k": ("en", "de", "val"), "kyoto": ("ja", "en", "valid")}
EARLY_SHARE = 0.25  # Of the tokens, for a variant that starts otherwise than it ends.


def width(units: int, rate: float) -> list[str]:
    return [f"model={{num_units: {units}, ffn_inner_dim: {4 * units}}}", f"params.learning_rate={rate}"]


# Settings for the whole run.
VARIANTS = {
    "plain": [],
    "consistency": ["params.consistency_weight=5"],
    "no-dropout": ["model.dropout=0"],
    "rms": ["model.norm=rms"],
    "swiglu": ["model={ffn_gated: true, ffn_activation: swish, ffn_inner_dim: 336}"],
    "rotary": ["model.positions=rotary"],
    "deep-encoder": ["model.num_layers=[6, 2]"],
    "post-norm": ["model.pre_norm=false"],
    "update-1024": ["train.effective_batch_size=1024"],
    "update-4096": ["train.effective_batch_size=4096"],
    "momentum-0.85": ["params.optimizer_params.momentum=0.85"],
    "winners": ["model={positions: rotary, dropout: 0}", "params.optimizer_params.momentum=0.85"],
    "counts": ["model.initialization=counts"],
    "sampled": ["params.sampled_softmax=512"],
    "no-decay": ["params.optimizer_params.weight_decay=0"],
    "vocabulary-4000": ["data.subwords.vocab_size=4000"],
    "vocabulary-16000": ["data.subwords.vocab_size=16000"],
    "subword-sampling": ["data.subwords.sampling={alpha: 0.1}"],
    **{
        f"width-{units}-rate-{rate}": width(units, rate)
        for units in (128, 256, 512)
        for rate in (0.00125, 0.0025, 0.005, 0.01, 0.02, 0.04)
    },
}

# Settings for its early part only.
EARLY_VARIANTS = {
    "late-dropout": ["model.dropout=0"],
    "growing-update": ["train.effective_batch_size=1024"],
    "both-directions-first": [
        "data.train_features_file=[{source}, {target}]",
        "data.train_labels_file=[{target}, {source}]",
    ],
}


def recipe(data: Path, corpus: str) -> Settings:
    source, target, validation = CORPORA[corpus]
    files = {
        f"{use}_{side}_file": str(data / corpus / f"{name}.{language}.gz")
        for use, name in [("train", "train"), ("eval", validation)]
        for side, language in [("features", source), ("labels", target)]
    }
    return {
        "model": model(4, 128, 4, 512, dropout=0.1, attention_dropout=0, ffn_dropout=0),
        "data": {**files, "source_sequence_controls": {"end": True}, "subwords": {"vocab_size": 8000}},
        "params": {
            "optimizer": "Muon",
            "learning_rate": 0.01,
            "optimizer_params": {"beta_2": 0.98, "weight_decay": 0.1, "global_clipnorm": 1.0},
            "decay_type": "WarmupHoldDecay",
            "decay_params": {"warmup_steps": 50, "decay_fraction": 0.7},
            "label_smoothing": 0.1,
            "maximum_decoding_length": 120,
        },
        "train": {
            "precision": "auto",
            "effective_batch_size": 2048,
            "maximum_features_length": 100,
            "maximum_labels_length": 100,
            "keep_checkpoint_max": 1,
        },
        "eval": {"steps": 10**9, "scorers": ["bleu", "chrf"]},
    }


def train(folder: Path, config: Settings, variant: str, tokens: float) -> None:
    """Each part is sized from the target tokens that its first updates hold."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "recipe.yml").write_text(json.dumps(config))
    command = [str(BINARY), "--config", str(folder / "recipe.yml"), "--model_dir", str(folder / "run"), "train"]
    sides = {"source": config["data"]["train_features_file"], "target": config["data"]["train_labels_file"]}
    names = variant.split("+")
    whole = [each for name in names if name not in EARLY_VARIANTS for each in VARIANTS.get(name, [name])]
    early = [each.format(**sides) for name in names for each in EARLY_VARIANTS.get(name, [])]
    step = 0
    for settings, share in [(whole + early, EARLY_SHARE), (whole, 1.0)] if early else [(whole, 1.0)]:
        without_decay = [*command, "--set", *settings, "params.decay_params.decay_fraction=1e-9"]
        run([*without_decay, f"train.max_step={(step := step + 20)}"])
        done = events(folder / "run", "train")
        left = share * tokens - sum(each["target_tokens"] for each in done)
        step += round(20 * left / done[-1]["target_tokens"])
        run(
            [*(without_decay if share < 1 else [*command, "--with_eval", "--set", *settings]), f"train.max_step={step}"]
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", choices=CORPORA)
    parser.add_argument("data", type=Path, help="a folder with multi30k and kyoto")
    parser.add_argument("folder", type=Path)
    parser.add_argument("variants", nargs="+", metavar="VARIANT")
    parser.add_argument("--tokens", type=float, default=1e6)
    options = parser.parse_args()
    print("| Variant | Target tokens | Seconds | Loss | Greedy BLEU | chrF |\n" + "|---" * 6 + "|")
    for variant in options.variants:
        folder = options.folder / f"{options.corpus}-{options.tokens:.0f}-{variant}"
        if not (folder / "run").exists() or not events(folder / "run", "eval"):
            shutil.rmtree(folder, ignore_errors=True)
            train(folder, recipe(options.data.resolve(), options.corpus), variant, options.tokens)
        tokens, seconds = (
            sum(each[key] for each in events(folder / "run", "train")) for key in ("target_tokens", "seconds")
        )
        scores = "{loss:.4f} | {bleu:.2f} | {chrf:.2f}".format(**events(folder / "run", "eval")[-1])
        print(f"| {variant} | {tokens:,} | {seconds:.0f} | {scores} |", flush=True)


if __name__ == "__main__":
    main()
