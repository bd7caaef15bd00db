"""Times a trained model at a beam of 4, with and without its shortlist, beside CTranslate2 in int8.

It needs the tests' Python and free cores. The time to load is subtracted, and subwords are counted on both sides.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import ctranslate2  # type: ignore[import-not-found]
import sentencepiece  # type: ignore[import-not-found]
from workloads import nmt, read, write

BEAM = 4
Decoder = Callable[[list[str]], list[str]]


def ours(model: Path, scratch: Path, settings: list[str], lines: list[str]) -> list[str]:
    plain = [f"params={{beam_width: {BEAM}, length_penalty: 1}}", "infer.split_sentences=false"]
    sources = write(scratch / "sources", lines)
    return nmt("--model_dir", model, "--set", *plain, *settings, "infer", "--features_file", sources).split("\n")[:-1]


def theirs(exported: Path, prefix: str, batch: int, listed: bool, lines: list[str]) -> list[str]:
    joint = exported / "sentencepiece.model"
    source, target = (
        sentencepiece.SentencePieceProcessor(str(joint if joint.exists() else exported / f"{side}.model"))
        for side in ("source", "target")
    )
    cores = len(os.sched_getaffinity(0))
    at_once = 1 if batch == 1 else cores  # A batch on each core is its fastest way through a file.
    translator = ctranslate2.Translator(str(exported), inter_threads=at_once, intra_threads=cores // at_once)
    tokens = source.encode([prefix + line for line in lines], out_type=str)
    results = translator.translate_batch(tokens, beam_size=BEAM, max_batch_size=batch, use_vmap=listed)
    return [target.decode_pieces(result.hypotheses[0]) for result in results]


def timed(decoder: Decoder, lines: list[str]) -> tuple[float, list[str]]:
    start = time.perf_counter()
    translations = decoder(lines)
    return time.perf_counter() - start, translations


def compare(decoders: dict[str, Decoder], sources: list[str], references: Path, rounds: int) -> None:
    """The first decoder is the one that the others are measured by."""
    rates: dict[str, list[float]] = {name: [] for name in decoders}
    scores = {}
    for _ in range(rounds):
        for name, decoder in decoders.items():
            loading, _ = timed(decoder, sources[:1])
            whole, translations = timed(decoder, sources)
            rates[name].append((len(sources) - 1) / (whole - loading))
            predictions = write(references.with_name("predictions"), translations)
            scores[name] = json.loads(nmt("bleu", "--predictions_file", predictions, "--labels_file", references))
    print("| Decoder | Sentences/s | Over the first, median | BLEU |\n|---|---|---|---|")
    for name, own in rates.items():
        ratio = statistics.median(a / b for a, b in zip(own, next(iter(rates.values())), strict=True))
        print(f"| {name} | {statistics.median(own):,.1f} | {ratio:.2f} | {scores[name]['score']:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("sources", type=Path, help="compressed with gzip")
    parser.add_argument("references", type=Path, help="likewise")
    parser.add_argument("--lines", type=int, help="only so many")
    parser.add_argument("--prefix", default="", help="what CTranslate2 needs before each source")
    parser.add_argument("--one-at-a-time", action="store_true")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--set", nargs="*", default=[], help="more settings for nmt-train")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch, exported = Path(name), Path(name) / "exported"
        nmt("--model_dir", options.model, "export", "--output_dir", exported, "--format", "ctranslate2_int8")
        settings = options.set + (["infer={batch_size: 1, batch_type: examples}"] if options.one_at_a_time else [])
        peer = partial(theirs, exported, options.prefix, 1 if options.one_at_a_time else 32)
        decoders: dict[str, Decoder] = {
            "CTranslate2, int8": partial(peer, False),
            "nmt-train, exact": partial(ours, options.model, scratch, [*settings, "infer.shortlist=false"]),
        }
        if (exported / "vmap.txt").exists():
            decoders["CTranslate2, int8 with the shortlist"] = partial(peer, True)
            decoders["nmt-train, with the shortlist"] = partial(ours, options.model, scratch, settings)
        references = write(scratch / "references", read(options.references)[: options.lines])
        compare(decoders, read(options.sources)[: options.lines], references, options.rounds)


if __name__ == "__main__":
    main()
