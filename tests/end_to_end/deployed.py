"""Models as CTranslate2 runs them, and as we do."""

import ctranslate2
import sentencepiece
from conftest import REPO, lines_of, run

SOURCES, REFERENCES = (lines_of(REPO / f"data/valid.{side}") for side in ("src", "tgt"))
GREEDY = ["--set", "params={beam_width: 1, maximum_decoding_length: 40}", "score.with_token_level=true"]


def export(model_dir, folder, kind="ctranslate2", *options, status=0):
    return run("--model_dir", model_dir, "export", "--output_dir", folder, "--format", kind, *options, status=status)


class Deployed:
    def __init__(self, folder, compute_type="default"):
        names = ["sentencepiece"] * 2 if (folder / "sentencepiece.model").exists() else ["source", "target"]
        self.source, self.target = (sentencepiece.SentencePieceProcessor(str(folder / f"{n}.model")) for n in names)
        self.translator = ctranslate2.Translator(str(folder), compute_type=compute_type)

    def translate(self, lines, **options):
        pieces = self.source.encode(lines, out_type=str)
        options = options or {"beam_size": 1, "max_decoding_length": 40, "min_decoding_length": 0}
        results = self.translator.translate_batch(pieces, **options)
        return [self.target.decode(result.hypotheses[0]) for result in results]

    def losses(self, sources, targets):
        pieces = self.source.encode(sources, out_type=str), self.target.encode(targets, out_type=str)
        return [[-value for value in result.log_probs] for result in self.translator.score_batch(*pieces)]


def translate(model_dir):
    return run("--model_dir", model_dir, *GREEDY, "infer", "--features_file", "data/valid.src").stdout.splitlines()


def share_equal(ours, theirs):
    return sum(a == b for a, b in zip(ours, theirs, strict=True)) / len(ours)
