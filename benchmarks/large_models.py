"""Models of billions of parameters: which method fits which GPU. `runs` needs the tests' Python and 30 GB of disk."""

import argparse
import json
import math
import os
import random
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from workloads import BINARY, REPO, Settings, events, model, run, write

LENGTH = 100
T5 = {"norm": "rms", "positions": "buckets", "mha_bias": False, "ffn_bias": False, "ffn_gated": True}
SHAPES: dict[str, tuple[Settings, int]] = {
    "OPUS-MT": (model(6, 512, 8, 2048, pre_norm=False, ffn_activation="swish"), 58101),
    "NLLB-600M, trimmed": (model(12, 1024, 16, 4096), 32000),
    "NLLB-600M": (model(12, 1024, 16, 4096), 256206),
    "NLLB-1.3B, trimmed": (model(24, 1024, 16, 8192), 32000),
    "NLLB-1.3B": (model(24, 1024, 16, 8192), 256206),
    "MADLAD-3B": (model(32, 1024, 16, 8192, head_dim=128, share_embeddings="source_target_input", **T5), 256000),
    "NLLB-3.3B, trimmed": (model(24, 2048, 16, 8192), 32000),
    "NLLB-3.3B": (model(24, 2048, 16, 8192), 256206),
}
EIGHT_BYTES = ["train.master_weights=bfloat16", "train.optimizer_state=8bit"]
LORA_ON_INT8 = ["model.lora.rank=16", "train.frozen_weights=int8"]
# The model, the method, the GPU with its GiB, and the tokens in a micro-batch.
RUNS = [
    ("NLLB-600M, trimmed", EIGHT_BYTES, "2060", 6, 4096),
    ("NLLB-600M", EIGHT_BYTES, "3060", 8, 4096),
    ("NLLB-1.3B, trimmed", EIGHT_BYTES, "3060", 12, 2048),
    ("NLLB-3.3B", LORA_ON_INT8, "2060", 6, 512),
]


def write_pairs(path: Path, words: list[str], pairs: int, length: int) -> None:
    rng = random.Random(0)
    sides = [[" ".join(rng.choices(words, k=length)) for _ in range(2)] for _ in range(pairs)]
    path.write_text("".join("\t".join(pair) + "\n" for pair in sides))


def write_config(scratch: Path, name: str) -> Path:
    """For that shape, on pairs of LENGTH tokens."""
    shape, tokens = SHAPES[name]
    write_pairs(scratch / "pairs.tsv", ["w1", "w2"], 1000, LENGTH)
    vocabulary = scratch / f"{tokens}.txt"
    vocabulary.write_text("<blank>\n<s>\n</s>\n" + "".join(f"w{i}\n" for i in range(tokens - 4)))
    data = dict.fromkeys(["source_vocabulary", "target_vocabulary"], str(vocabulary))
    data |= dict.fromkeys(["train_features_file", "train_labels_file"], str(scratch / "pairs.tsv"))
    train = {"precision": "auto", "batch_type": "tokens", "batch_size": 0, "save_summary_steps": 1}
    config = {"model": shape, "data": data, "params": {"learning_rate": 0.0001}, "train": train}
    (scratch / "config.yml").write_text(json.dumps(config))
    return scratch / "config.yml"


def method_of_init(methods: list[Settings]) -> str:
    full = [each for each in methods if not each["name"].startswith("LoRA")]
    choices = [(each["name"], each) for each in full]
    choices += [
        (f"{each['name']}, {each['offloaded']['host_bytes'] / 2**30:.0f} GiB in RAM", each["offloaded"])
        for each in full
        if "offloaded" in each
    ]
    choices += [(each["name"], each) for each in methods[len(full) :]]
    return next((name for name, estimate in choices if estimate["largest"] >= 512), "None")


def table(scratch: Path) -> None:
    machines = [(6, 16), (8, 16), (8, 32), (12, 32), (16, 32), (24, 64)]
    titles = " | ".join(f"{gpu} GB, RAM {ram}" for gpu, ram in machines)
    print(f"| Model | {titles} |", "|---" * (len(machines) + 1) + "|", sep="\n")
    for name in SHAPES:
        command = [str(BINARY), "--config", str(write_config(scratch, name)), "--model_dir", str(scratch / name)]
        command += ["--set", "train={recompute: true, effective_batch_size: 2048}", "autotune", "--predict"]
        cells = []
        for gpu, ram in machines:  # Where exact training doesn't fit, it fails after printing the methods.
            sizes = ["--memory", f"{gpu}GiB", "--host_memory", f"{ram}GiB"]
            predicted = subprocess.run([*command, *sizes], capture_output=True, check=False)
            cells.append(method_of_init(json.loads(predicted.stdout)["methods"]))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def shapes_of_nllb(config: Settings) -> dict[str, list[int]]:
    import torch  # type: ignore[import-not-found]
    import transformers  # type: ignore[import-not-found]

    with torch.device("meta"):
        empty = transformers.M2M100ForConditionalGeneration(transformers.M2M100Config(**config))
    return {name: list(tensor.shape) for name, tensor in empty.named_parameters()}


def write_random_nllb(name: str, folder: Path) -> list[str]:
    """In bfloat16, a block at a time. Returns words that are one token each."""
    import sentencepiece  # type: ignore[import-not-found]
    import torch
    import transformers

    folder.mkdir()
    sentencepiece.SentencePieceTrainer.train(
        input=str(REPO / "data/train.src"), model_prefix=str(folder / "sentencepiece.bpe"), model_type="bpe",
        vocab_size=200, minloglevel=2,
    )  # fmt: skip
    tokenizer = transformers.NllbTokenizer.from_pretrained(folder, extra_special_tokens=["eng_Latn", "deu_Latn"])
    tokenizer.save_pretrained(folder)
    shape, tokens = SHAPES[name]
    config = {"model_type": "m2m_100", "vocab_size": tokens, "d_model": shape["num_units"]}
    for ours, theirs in [("num_layers", "layers"), ("num_heads", "attention_heads"), ("ffn_inner_dim", "ffn_dim")]:
        config |= {f"{stack}_{theirs}": shape[ours] for stack in ("encoder", "decoder")}
    (folder / "config.json").write_text(json.dumps(config))
    header: Settings = {}
    end = 0
    for key, size in shapes_of_nllb(config).items():
        header[key] = {"dtype": "BF16", "shape": size, "data_offsets": [end, end := end + 2 * math.prod(size)]}
    noise = (0.02 * torch.randn(2**24, generator=torch.manual_seed(0))).bfloat16().view(torch.uint8).numpy().tobytes()
    rng = random.Random(0)
    with open(folder / "model.safetensors", "wb") as file:
        file.write(len(text := json.dumps(header).encode()).to_bytes(8, "little") + text)
        for key, entry in header.items():
            while left := 8 + len(text) + entry["data_offsets"][1] - file.tell():
                ones = b"\x80\x3f" * (left // 2) if key.endswith("norm.weight") else None
                file.write(ones or noise[(start := 2 * rng.randrange(2**23)) : start + left])
    return sorted(
        word for word in set((REPO / "data/train.src").read_text().split()) if len(tokenizer.tokenize(word)) == 1
    )


def anonymous_peak(*arguments: object) -> int:
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([BINARY, "--device", "cpu", *map(str, arguments)], stderr=log)
        peak = 0
        while process.poll() is None:
            lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            peak = max([peak, *(int(line.split()[1]) * 1024 for line in lines if line.startswith("RssAnon"))])
            time.sleep(0.02)
        log.seek(0)
        if process.returncode != 0:
            raise RuntimeError(log.read()[-2000:])
    return peak


def runs(scratch: Path) -> None:
    print(
        "| Model | Limit | Tokens on the CPU | Peak of tensors | Anonymous: import, training | Simulated GPU | Tokens |"
    )
    print("|---" * 7 + "|")
    for name, method, gpu, size, tokens in RUNS:
        folder = scratch / "model"
        folder.mkdir()
        words = write_random_nllb(name, folder / "published")
        importing = anonymous_peak("import", "--input_dir", folder / "published", "--output_dir", folder / "start")
        shutil.rmtree(folder / "published")
        settings = [*method, "data={source_language: en, target_language: de}"]
        for use, pairs in [("train", 1000), ("eval", 2)]:
            write_pairs(folder / f"{use}.tsv", words, pairs, LENGTH - 2)  # Each side gains its language and its end.
            settings += [f"data.{use}_{side}_file={folder / use}.tsv" for side in ("features", "labels")]
        settings += ["params={learning_rate: 0.0001, beam_width: 2, maximum_decoding_length: 4}"]
        settings += ["train={precision: auto, recompute: true, keep_checkpoint_max: 1, save_summary_steps: 1}"]
        start = ["--checkpoint_path", str(folder / "start"), "--set", *settings]
        on_cpu = f"train={{precision: bfloat16, memory_limit: {size - 1}GiB, effective_batch_size: {tokens}}}"
        train = [*start, on_cpu, "--model_dir", folder / "run", "train"]
        training = anonymous_peak(*train, "--with_eval", "--set", "train.max_step=2")
        training = max(training, anonymous_peak(*train, "--set", "train.max_step=3"))
        updates = events(folder / "run", "train")
        if [(each["micro_batches"], math.isfinite(each["loss"])) for each in updates] != [(1, True)] * 3:
            raise RuntimeError(f"{name}: {updates}")
        search = events(folder / "run", "autotune")[0]
        shutil.rmtree(folder / "run")
        os.environ["GPU_SIM_MIB"] = str(1024 * size)
        simulate = [str(REPO / "scripts/simulate-gpu.sh"), "--log-only", gpu, "--device", "cuda", *start]
        simulate += [
            f"train={{memory_limit: {size - 1}GiB, offload: none}}",
            "--model_dir",
            str(folder / "gpu"),
            "autotune",
        ]
        found = json.loads(run(simulate).stdout)["batch_size"]
        peaks = f"{search['peak_bytes'] / 2**30:.2f} GiB | {importing / 2**30:.2f}, {training / 2**30:.2f} GiB"
        print(
            f"| {name} | {size - 1} GiB | {search['batch_size']:,} | {peaks} | RTX {gpu}, {size} GB | {found:,} |",
            flush=True,
        )
        shutil.rmtree(folder)


def sampled(scratch: Path, tokens_in_an_update: int = 2048) -> None:
    """The words follow Zipf's law. Each run's first update is its warm-up, and a run ends with the full layer."""
    shape, tokens = SHAPES["NLLB-600M"]
    words = [f"w{i}" for i in range(tokens - 4)]
    (scratch / "vocabulary").write_text("<blank>\n<s>\n</s>\n" + "".join(f"{word}\n" for word in words))
    text = random.Random(0).choices(words, [1 / rank for rank in range(1, len(words) + 1)], k=200_000)
    lines = [" ".join(text[start : start + 25]) for start in range(0, len(text), 25)]
    write(
        scratch / "pairs.tsv", [f"{source}\t{target}" for source, target in zip(lines[::2], lines[1::2], strict=True)]
    )
    data = dict.fromkeys(["source_vocabulary", "target_vocabulary"], str(scratch / "vocabulary"))
    data |= dict.fromkeys(["train_features_file", "train_labels_file"], str(scratch / "pairs.tsv"))
    train = {"precision": "auto", "batch_type": "tokens", "batch_size": tokens_in_an_update // 2, "max_step": 1000}
    train |= {"effective_batch_size": tokens_in_an_update, "save_summary_steps": 1}
    print("| Output layer | Seconds for an update |\n|---|---|")
    for name, params in {"Full": {}, "Sampled": {"sampled_softmax": 512}}.items():
        config = {"model": shape, "data": data, "train": train, "params": {"learning_rate": 0.0001, **params}}
        (scratch / "config.yml").write_text(json.dumps(config))
        command = ["--config", scratch / "config.yml", "--model_dir", scratch / name, "--device", "cpu", "train"]
        with subprocess.Popen([BINARY, *map(str, command)], stderr=subprocess.DEVNULL) as process:
            while not (scratch / name / "metrics.jsonl").exists() or len(events(scratch / name, "train")) < 3:
                if process.poll() is not None:
                    raise RuntimeError(f"{name}: the run ended with status {process.returncode}")
                time.sleep(1)
            process.kill()  # It would save 7 GB.
        seconds = " / ".join(f"{event['seconds']:.1f}" for event in events(scratch / name, "train")[1:3])
        print(f"| {name} | {seconds} |", flush=True)


def main() -> None:
    tables: dict[str, Callable[[Path], None]] = {"table": table, "runs": runs, "sampled": sampled}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    with tempfile.TemporaryDirectory() as name:
        tables[parser.parse_args().table](Path(name))


if __name__ == "__main__":
    main()
