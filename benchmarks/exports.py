"""Compares a Multi30k model with its exports in CTranslate2, greedy, on the lowercased and tokenized validation set.

Needs the ctranslate2, sentencepiece and sacrebleu packages.
"""

import argparse
import gzip
import tempfile
from pathlib import Path

import ctranslate2  # type: ignore[import-not-found]
import sacrebleu  # type: ignore[import-not-found]
import sentencepiece  # type: ignore[import-not-found]
from workloads import BINARY, run

FORMATS = ["ctranslate2", "ctranslate2_float16", "ctranslate2_int8"]
LONGEST = 100


def run_export(folder: Path, sources: list[str], references: list[str]) -> tuple[list[str], list[float]]:
    """The translations, and the cross-entropy of each token of the references, with their end tokens."""
    pieces = sentencepiece.SentencePieceProcessor(str(folder / "sentencepiece.model"))
    source, target = (pieces.encode(lines, out_type=str) for lines in (sources, references))
    translator = ctranslate2.Translator(str(folder))
    results = translator.translate_batch(source, max_batch_size=64, beam_size=1, max_decoding_length=LONGEST)
    scores = translator.score_batch(source, target, max_batch_size=64)
    losses = [-value for score in scores for value in score.log_probs]
    return [pieces.decode(result.hypotheses[0]) for result in results], losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("multi30k", type=Path)
    parser.add_argument("model_dir", type=Path, help="a run of configs/multi30k-best.yml")
    options = parser.parse_args()
    files = [options.multi30k / f"val.lc.norm.tok.{side}.gz" for side in ("en", "de")]
    sources, references = (gzip.decompress(file.read_bytes()).decode().splitlines() for file in files)
    greedy = [f"params={{beam_width: 1, maximum_decoding_length: {LONGEST}}}", "score.with_token_level=true"]
    ours = [str(BINARY), "--device", "cpu", "--model_dir", str(options.model_dir), "--set", *greedy]
    translations = run([*ours, "infer", "--features_file", str(files[0])]).stdout.splitlines()
    scored = run([*ours, "score", "--features_file", str(files[0]), "--predictions_file", str(files[1])]).stdout
    losses = [float(loss) for line in scored.splitlines() for loss in line.split(" ||| ")[-1].split()]
    print("| Export | Lines equal to `infer`'s | Largest difference of a token's score | BLEU |\n|---|---|---|---|")
    for name in FORMATS:
        with tempfile.TemporaryDirectory() as folder:
            run([*ours, "export", "--output_dir", folder, "--format", name])
            their_translations, their_losses = run_export(Path(folder), sources, references)
        equal = sum(a == b for a, b in zip(translations, their_translations, strict=True))
        difference = max(abs(a - b) for a, b in zip(losses, their_losses, strict=True))
        bleu = sacrebleu.corpus_bleu(their_translations, [references], tokenize="none", force=True).score
        print(f"| `{name}` | {equal:,} | {difference:.2g} | {bleu:.2f} |", flush=True)


if __name__ == "__main__":
    main()
