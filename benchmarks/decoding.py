"""Times beam-4 decoding of one model shape, "small", with nmt-train, OpenNMT-py and CTranslate2, in float32.

The models are untrained and every output is held to one length, so that all three do the same work.
"""

import argparse
import gzip
import json
import os
import statistics
import tempfile
import time
from pathlib import Path

from peers import PEERS, TOKENIZE, Job, opennmt_settings
from workloads import command, raw_text, run

LENGTH, BEAM, BATCH, LINES = 16, 4, 128, 1000

ENCODE = """
import sys, sentencepiece
folder = sys.argv[1]
pieces = sentencepiece.SentencePieceProcessor(model_file=f"{folder}/sentencepiece.model")
for name in ["all", "one"]:
    sentences = sorted(pieces.encode(open(f"{folder}/{name}").read().splitlines()), key=len)
    open(f"{folder}/{name}.ids", "w").writelines(" ".join(map(str, ids)) + "\\n" for ids in sentences)
"""

CTRANSLATE2 = f"""
import sys, ctranslate2
model, output, source = sys.argv[1:]
ctranslate2.Translator(model, intra_threads={len(os.sched_getaffinity(0))}).translate_file(source, output,
    max_batch_size={BATCH}, beam_size={BEAM}, min_decoding_length={LENGTH}, max_decoding_length={LENGTH})
"""


Commands = dict[str, tuple[list[str], str]]  # Each lacks the input at its end, and has that input's suffix.


def prepare_ours(corpus: Path, folder: Path) -> Commands:
    ours = command(
        folder, "small", raw_text(corpus, "small"), {"batch_size": 8, "batch_type": "examples", "max_step": 1}
    )
    run([*ours, "train"])
    lines = gzip.decompress((corpus / "train.en.gz").read_bytes()).split(b"\n")
    (folder / "all").write_bytes(b"\n".join(lines[: LINES + 1]))
    (folder / "one").write_bytes(lines[0])
    decoding = {"beam_width": BEAM, "minimum_decoding_length": LENGTH, "maximum_decoding_length": LENGTH}
    return {"nmt-train": ([*ours, "--set", f"params={json.dumps(decoding)}", "infer", "--features_file"], "")}


def prepare_peers(corpus: Path, environments: Path, folder: Path) -> Commands:
    python = PEERS[0].install(environments)
    run([str(python), "-c", TOKENIZE, str(corpus), str(folder)])
    run([str(python), "-c", ENCODE, str(folder)])
    (folder / "peer.yml").write_text(json.dumps(opennmt_settings(Job("small", folder, 100, 1, 1))))
    run([str(python), "-m", "onmt.bin.train", "-config", str(folder / "peer.yml")])
    model, converted, output = (str(folder / name) for name in ["opennmt/model_step_1.pt", "converted", "output"])
    converter = [str(python), "-m", "ctranslate2.converters.opennmt_py", "--unsafe_deserialization"]  # Our own file.
    run([*converter, "--model_path", model, "--output_dir", converted])
    options = f"-beam_size {BEAM} -min_length {LENGTH} -max_length {LENGTH} -max_length_ratio 0 -batch_size {BATCH}"
    return {
        "OpenNMT-py": (
            [str(python), "-m", "onmt.bin.translate", "-model", model, "-output", output, *options.split(), "-src"],
            ".ids",
        ),
        "CTranslate2": ([str(python), "-c", CTRANSLATE2, converted, output], ".ids"),
    }


def seconds(arguments: list[str]) -> float:
    start = time.perf_counter()
    run(arguments)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("multi30k", type=Path)
    parser.add_argument("environments", type=Path, help="where the peers are installed from PyPI, if they aren't yet")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        commands = prepare_ours(options.multi30k, Path(scratch))
        commands |= prepare_peers(options.multi30k, options.environments, Path(scratch))
        rates: dict[str, list[float]] = {name: [] for name in commands}
        for _ in range(options.rounds):
            for name, (start, suffix) in commands.items():
                loading, whole = (seconds([*start, f"{scratch}/{file}{suffix}"]) for file in ["one", "all"])
                rates[name].append(LINES / (whole - loading))
    print("| Decoder | Sentences/s in each round | nmt-train over it, median |\n|---|---|---|")
    for name, rounds in rates.items():
        ratio = statistics.median(ours / theirs for ours, theirs in zip(rates["nmt-train"], rounds, strict=True))
        print(f"| {name} | {' / '.join(f'{rate:,.0f}' for rate in rounds)} | {ratio:.2f} |")


if __name__ == "__main__":
    main()
