"""Follows docs/fine-tuning.md on a tagged translation memory made from Multi30k, alone and with general text.

Needs the ctranslate2 and sentencepiece packages.
"""

import argparse
import gzip
import html
import json
import random
import re
import subprocess
import tempfile
import time
from pathlib import Path

import ctranslate2  # type: ignore[import-not-found]
import sentencepiece  # type: ignore[import-not-found]
from workloads import BINARY, REPO

SEGMENTS = 5000
# The client's tags go around these words, where both sides have them once.
GLOSSARY = {"man": "mann", "woman": "frau", "dog": "hund", "girl": "mädchen", "boy": "junge", "shirt": "hemd",
            "street": "straße", "water": "wasser", "child": "kind", "group": "gruppe", "ball": "ball"}  # fmt: skip
Pairs = list[tuple[str, str]]


def run(*arguments: object) -> str:
    command = [str(BINARY), *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def read_pairs(folder: Path, name: str) -> Pairs:
    sides = (gzip.decompress((folder / f"{name}.lc.norm.tok.{side}.gz").read_bytes()) for side in ("en", "de"))
    return list(zip(*(side.decode().splitlines() for side in sides), strict=True))


def add_tags(pair: tuple[str, str], rng: random.Random) -> tuple[str, str]:
    sides = [side.split() for side in pair]
    number = 0
    for word in list(sides[0]):
        words = (word, GLOSSARY.get(word, ""))
        if number < 2 and all(side.count(each) == 1 for side, each in zip(sides, words, strict=True)):
            number += 1
            for side, each in zip(sides, words, strict=True):
                side[side.index(each)] = f"｟{number}｠ {each} ｟/{number}｠"
    ending = f" ｟{number + 1}/｠" if rng.random() < 0.3 else ""
    return " ".join(sides[0]) + ending, " ".join(sides[1]) + ending


def write_tmx(path: Path, pairs: Pairs) -> None:
    def variant(language: str, text: str) -> str:
        text = re.sub(r"｟(\d)｠", r'<bpt i="\1" x="\1">&lt;b></bpt>', html.escape(text))
        text = re.sub(r"｟/(\d)｠", r'<ept i="\1">&lt;/b></ept>', text)
        text = re.sub(r"｟(\d)/｠", r'<ph x="\1">&lt;br/></ph>', text)
        return f'<tuv xml:lang="{language}"><seg>{text}</seg></tuv>'

    units = "".join(f"<tu>{variant('en-GB', source)}{variant('de-DE', target)}</tu>\n" for source, target in pairs)
    path.write_text(f'<tmx version="1.4"><header srclang="en-GB"/><body>\n{units}</body></tmx>', encoding="utf-16")


def tags_kept_by_ctranslate2(export: Path, sources: list[str]) -> float:
    pieces = sentencepiece.SentencePieceProcessor(str(export / "sentencepiece.model"))
    results = ctranslate2.Translator(str(export)).translate_batch(pieces.encode(sources, out_type=str), beam_size=4)
    tags = [[sorted(re.findall("｟.*?｠", line)) for line in (source, pieces.decode(result.hypotheses[0]))]
            for source, result in zip(sources, results, strict=True)]  # fmt: skip
    return 100 * sum(given == kept for given, kept in tags) / len(tags)


def fine_tune(folder: Path, name: str, corpora: list[str], sources: list[str]) -> str:
    sets = {"client": {"features_file": "held-out.tmx"}, "general": {"features_file": "general-test.tsv"}}
    data = {"train_features_file": corpora, "train_labels_file": corpora, "eval_sets": sets}
    (folder / "client.yml").write_text(json.dumps({"data": data, "eval": {"tokenize": "none"}}))
    config = ["--config", REPO / "configs/fine-tune.yml", folder / "client.yml", "--data_dir", folder]
    config += ["--model_dir", folder / name]
    start = time.monotonic()
    run(*config, "--checkpoint_path", folder / "general", "update_vocab", "--output_dir", folder / f"{name}-tags")
    run(*config, "--checkpoint_path", folder / f"{name}-tags", "train", "--with_eval")
    run(*config, "export", "--output_dir", folder / f"{name}-out", "--format", "ctranslate2_int8")
    minutes = (time.monotonic() - start) / 60
    events = map(json.loads, (folder / name / "metrics.jsonl").read_text().splitlines())
    first, first_general, *_, last, last_general = (event for event in events if event["event"] == "eval")
    return (
        f"| {name} | {minutes:.1f} | {first['bleu']:.1f} to {last['bleu']:.1f} | {last['tags']:.1f} "
        f"| {tags_kept_by_ctranslate2(folder / f'{name}-out', sources):.1f} "
        f"| {first_general['bleu']:.1f} to {last_general['bleu']:.1f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("multi30k", type=Path)
    parser.add_argument("model", type=Path, help="a CTranslate2 model for lowercased, tokenized English to German")
    options = parser.parse_args()
    rng = random.Random(1)
    train, held_out = read_pairs(options.multi30k, "train"), read_pairs(options.multi30k, "val")
    client = [add_tags(pair, rng) for pair in held_out[: len(held_out) // 2]]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_tmx(folder / "client.tmx", [add_tags(pair, rng) for pair in train[:SEGMENTS]])
        write_tmx(folder / "held-out.tmx", client)
        for file, pairs in [("general.tsv", train[-SEGMENTS:]), ("general-test.tsv", held_out[len(client) :])]:
            (folder / file).write_text("".join(f"{source}\t{target}\n" for source, target in pairs))
        run("import", "--input_dir", options.model, "--output_dir", folder / "general")
        print("| Training text | Minutes | Client BLEU | Tags kept, % | In CTranslate2, int8 | General BLEU |")
        print("|---|---|---|---|---|---|")
        for title, corpora in [("alone", ["client.tmx"]), ("mixed", ["client.tmx", "general.tsv"])]:
            print(fine_tune(folder, title, corpora, [source for source, _ in client]), flush=True)


if __name__ == "__main__":
    main()
