"""Published T5 models beside transformers and CTranslate2. It needs the tests' Python, and downloads the models."""

import argparse
import json
import random
import shlex
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import ctranslate2  # type: ignore[import-not-found]
import sentencepiece  # type: ignore[import-not-found]
from large_models import EIGHT_BYTES, LORA_ON_INT8
from transformers_peer import Peer
from workloads import Settings, events, nmt, read, run, run_measured, tokens_per_second, without_tags, write

T5 = "google-t5/t5-small"
PREFIX = "translate English to German:"
EN_DE = ["data.source_language=en", "data.target_language=de"]
LONGEST = 150
GREEDY = f"params={{beam_width: 1, maximum_decoding_length: {LONGEST}}}"


def score(model: Path, sources: Path, targets: Path, *settings: str) -> tuple[list[list[str]], list[list[float]]]:
    """The targets' tokens, and their losses."""
    files = ["--features_file", sources, "--predictions_file", targets]
    lines = nmt("--checkpoint_path", model, "--set", "score.with_token_level=true", *settings, "score", *files)
    fields = [line.split(" ||| ") for line in lines.split("\n")[:-1]]
    return [each[1].split(" ") for each in fields], [[float(loss) for loss in each[2].split()] for each in fields]


def evaluate(model: Path, sources: Path, targets: Path) -> Settings:
    files = ["--features_file", sources, "--labels_file", targets]
    result: Settings = json.loads(nmt("--checkpoint_path", model, "--set", GREEDY, *EN_DE, "eval", *files))
    return result


def agreement(data: Path, scratch: Path) -> None:
    english, german = (read(data / f"ntrex/test.{side}.gz") for side in ("en", "de"))
    pairs = [(f"{PREFIX} {source}", target) for source, target in zip(english, german, strict=True)]
    files = write(scratch / "en", english), write(scratch / "de", german)
    print("| Model | Run by | Lines with equal tokens | Largest difference of a score | Equal translations |")
    print("|---" * 5 + "|")
    for name in (T5, "google/flan-t5-small"):
        model, exported, deployed = (scratch / Path(name).name / each for each in ("ours", "hf", "ct2"))
        nmt("import", "--hub", name, "--output_dir", model)
        for folder, kind in ((exported, "huggingface"), (deployed, "ctranslate2")):
            nmt("--model_dir", model, "export", "--output_dir", folder, "--format", kind)
        tokens, losses = score(model, *files, *EN_DE)
        source_tokens, _ = score(
            model,
            write(scratch / "short", ["a"] * len(pairs)),
            write(scratch / "prefixed", [p[0] for p in pairs]),
            *EN_DE,
        )
        ours = nmt(
            "--model_dir",
            model,
            "--set",
            GREEDY,
            *EN_DE,
            "infer",
            "--features_file",
            write(scratch / "300", english[:300]),
        )
        pieces = sentencepiece.SentencePieceProcessor(str(deployed / "sentencepiece.model"))
        rows = {}
        for title, path in (("transformers, the original", name), ("transformers, our export", str(exported))):
            peer = Peer(path)
            split = [
                [peer.tokenizer.convert_ids_to_tokens(peer.tokenizer(side).input_ids) for side in pair]
                for pair in pairs
            ]
            rows[title] = split, peer.losses(pairs), peer.translate([p[0] for p in pairs[:300]], LONGEST)
        split = [[[*map(pieces.id_to_piece, pieces.encode(side)), "</s>"] for side in pair] for pair in pairs]
        sources, targets = ([pair[side][:-1] for pair in split] for side in (0, 1))
        translator = ctranslate2.Translator(str(deployed))
        scores = translator.score_batch(sources, targets, max_batch_size=16)
        results = translator.translate_batch(sources[:300], beam_size=1, max_decoding_length=LONGEST, max_batch_size=32)
        rows["CTranslate2, our export"] = (
            split,
            [[-p for p in r.log_probs] for r in scores],
            [r.hypotheses[0] for r in results],
        )
        for title, (split, theirs, translations) in rows.items():
            same = sum(list(pair) == expected for *pair, expected in zip(source_tokens, tokens, split, strict=True))
            worst = max(abs(a - b) for x, y in zip(losses, theirs, strict=True) for a, b in zip(x, y, strict=False))
            equal = sum(
                pieces.decode_pieces(t) == line for t, line in zip(translations, ours.split("\n"), strict=False)
            )
            print(f"| {Path(name).name} | {title} | {same:,} | {worst:.5f} | {equal} |", flush=True)


def help_pages(data: Path, scratch: Path, name: str) -> list[Path]:
    """LibreOffice's help without its tags."""
    return [
        write(scratch / f"{name}.{side}", without_tags(read(data / f"libreoffice-help/{name}.{side}.gz")))
        for side in ("en", "de")
    ]


def init(scratch: Path, *arguments: Path | str) -> list[str]:
    """Returns the command that trains, without its evaluations."""
    nmt("import", "--hub", T5, "--output_dir", scratch / "t5")
    printed = nmt("init", *arguments, "--checkpoint_path", scratch / "t5", "--output_dir", scratch / "project")
    return [*shlex.split(printed)[:-1], "--device", "cpu"]


def quality(data: Path, scratch: Path) -> None:
    run([*init(scratch, *help_pages(data, scratch, "train")), "--set", "train={max_step: 100, save_summary_steps: 10}"])
    tokens = sum(event["target_tokens"] for event in events(scratch / "project/run", "train"))
    print(f"Trained on {tokens:,} target tokens.")
    news = [write(scratch / f"news.{side}", read(data / f"ntrex/test.{side}.gz")[:300]) for side in ("en", "de")]
    for title, files in (("Help pages", help_pages(data, scratch, "valid")), ("News", news)):
        before, after = (evaluate(model, *files) for model in (scratch / "t5", scratch / "project/run"))
        print(title, *(f"{key} {before[key]:.3f} to {after[key]:.3f}" for key in ("bleu", "loss")), flush=True)


def hurried(data: Path, scratch: Path, max_time: str) -> None:
    run(init(scratch, *help_pages(data, scratch, "train"), "--max_time", max_time))
    tokens = sum(event["target_tokens"] for event in events(scratch / "project/run", "train"))
    news = [write(scratch / f"news.{side}", read(data / f"ntrex/test.{side}.gz")[:300]) for side in ("en", "de")]
    pages, general = (evaluate(scratch / "project/run", *files) for files in (help_pages(data, scratch, "valid"), news))
    print(f"{tokens:,} target tokens. BLEU is {pages['bleu']:.1f} on the help pages and {general['bleu']:.1f} on news.")


def speed(data: Path, scratch: Path, rounds: int = 3, updates: int = 5) -> None:
    train = init(scratch, *help_pages(data, scratch, "train"))
    english, german = ((scratch / f"project/train.{side}").read_text().split("\n")[:-1] for side in ("en", "de"))
    (scratch / "pairs").write_text(json.dumps([(f"{PREFIX} {a}", b) for a, b in zip(english, german, strict=True)]))
    print(
        "| Precision | nmt-train, tokens/s | transformers | Ratio | nmt-train, MiB | transformers | Share |\n"
        + "|---" * 7
        + "|"
    )
    for precision in ("float32", "bfloat16"):
        ours, theirs = [], []
        for number in range(rounds):
            folder = scratch / f"{precision}-{number}"
            settings = f"train={{max_step: {updates}, save_summary_steps: 1, precision: {precision}, batch_size: 2048}}"
            _, resident = run_measured([*train, "--model_dir", str(folder), "--set", settings])
            ours.append((tokens_per_second(folder), resident))
            peer = [sys.executable, str(Path(__file__).with_name("transformers_peer.py")), T5, str(scratch / "pairs")]
            log, resident = run_measured([*peer, str(updates), precision])
            theirs.append((float(log.split()[-1]), resident))
        rates = (" / ".join(f"{rate:,.0f}" for rate, _ in side) for side in (ours, theirs))
        ratio = statistics.median(a[0] / b[0] for a, b in zip(ours, theirs, strict=True))
        peaks = [max(resident for _, resident in side) / 2**20 for side in (ours, theirs)]
        memory = f"{peaks[0]:,.0f} | {peaks[1]:,.0f} | {peaks[0] / peaks[1]:.0%}"
        print(f"| {precision} | {' | '.join(rates)} | {ratio:.2f} | {memory} |", flush=True)


METHODS = {
    "Exact": [],
    "8 bytes a weight": EIGHT_BYTES,
    "LoRA on int8": [*LORA_ON_INT8, "params.learning_rate=0.002"],  # The rate that init gives LoRA.
}


def methods(data: Path, scratch: Path) -> None:
    train = init(scratch, *help_pages(data, scratch, "train"))
    print("| Method | Greedy BLEU | Loss |\n|---|---|---|")
    for name, settings in {"Before": [], **METHODS}.items():
        if name in METHODS:
            run([*train, "--model_dir", str(scratch / name), "--set", "train.max_step=100", *settings])
        result = evaluate(scratch / (name if name in METHODS else "t5"), *help_pages(data, scratch, "valid"))
        print(f"| {name} | {result['bleu']:.1f} | {result['loss']:.4f} |", flush=True)


def method_speeds(data: Path, scratch: Path, rounds: int = 7) -> None:
    train = init(scratch, *help_pages(data, scratch, "train"))
    short = "train={max_step: 5, save_summary_steps: 1, precision: bfloat16, batch_size: 2048}"
    rates: dict[str, list[float]] = {name: [] for name in METHODS}
    for _ in range(rounds):
        for name, settings in METHODS.items():
            run([*train, "--model_dir", str(scratch / "run"), "--set", short, *settings])
            rates[name].append(tokens_per_second(scratch / "run"))
            shutil.rmtree(scratch / "run")
    print("| Method | Tokens/s | Against exact training |\n|---|---|---|")
    for name, own in rates.items():
        ratio = statistics.median(a / b for a, b in zip(own, rates["Exact"], strict=True))
        print(f"| {name} | {min(own):,.0f} to {max(own):,.0f} | {ratio:.2f} |")


def japanese(data: Path, scratch: Path) -> None:
    train = init(scratch, data / "kyoto/train.ja.gz", data / "kyoto/train.en.gz")
    sources, targets = (read(data / f"kyoto/valid.{side}.gz") for side in ("ja", "en"))
    short = write(scratch / "short", ["a"] * len(sources))
    files = write(scratch / "ja", sources), write(scratch / "en", targets)
    english = []
    for model in (scratch / "t5", scratch / "project/start"):
        tokens = [token for line in score(model, short, files[0])[0] for token in line[:-1]]
        unknown, length = tokens.count("<unk>") / len(tokens), len(tokens) / sum(map(len, sources))
        print(f"{model.name}: {unknown:.2%} unknown, {length:.2f} tokens a character")
        english.append(score(model, short, files[1])[0])
    known = [(before, after) for before, after in zip(*english, strict=True) if "<unk>" not in before]
    same = sum(before == after for before, after in known)
    print(f"Of {len(known)} English lines without unknown characters, {same} are split as before.", flush=True)
    run([*train, "--set", "train.max_step=200"])
    for title, lines in (("right", sources), ("shuffled", random.Random(0).sample(sources, len(sources)))):
        losses = score(scratch / "project/run", write(scratch / "ja", lines), files[1])[1]
        print(f"Loss with the {title} sources: {statistics.mean(loss for line in losses for loss in line):.3f}")


def main() -> None:
    tables: dict[str, Callable[[Path, Path], None]] = {"agreement": agreement, "quality": quality, "speed": speed}
    tables |= {"japanese": japanese, "methods": methods, "method_speeds": method_speeds}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=[*tables, "hurried"])
    parser.add_argument("data", type=Path, help="a folder with ntrex, libreoffice-help and kyoto")
    parser.add_argument("--max-time", default="1m", help="for the table 'hurried'")
    options = parser.parse_args()
    tables["hurried"] = partial(hurried, max_time=options.max_time)
    with tempfile.TemporaryDirectory() as name:
        tables[options.table](options.data.resolve(), Path(name))


if __name__ == "__main__":
    main()
