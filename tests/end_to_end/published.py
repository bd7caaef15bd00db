"""Small random models as transformers saves them, and any model as transformers, CTranslate2 and we run it."""

import io
import json
import re

import ctranslate2
import pytest
import sentencepiece
from conftest import REPO, lines_of, run

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
torch.set_num_threads(1)

TRAIN = [lines_of(REPO / f"data/train.{side}") for side in ("src", "tgt")]
SOURCES, TARGETS = (lines_of(REPO / f"data/valid.{side}")[:12] for side in ("src", "tgt"))
SOURCES += ["ﬁne  Ｗide ①\u00a0ꙮꙮ x"]  # What the normalizer changes, and unknown characters.
TARGETS += ["ꙮ end"]
LONGEST = 12
SHAPE = {"d_model": 32, "encoder_layers": 2, "decoder_layers": 1, "encoder_attention_heads": 4}
SHAPE |= {"decoder_attention_heads": 2, "encoder_ffn_dim": 48, "decoder_ffn_dim": 40, "max_position_embeddings": 128}


def subwords(path, lines, kind, size=300, **options):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=model, model_type=kind, vocab_size=size, hard_vocab_limit=False,
        character_coverage=1, minloglevel=2, num_threads=1, **options,
    )  # fmt: skip
    path.write_bytes(model.getvalue())
    pieces = sentencepiece.SentencePieceProcessor(str(path))
    return [pieces.id_to_piece(i) for i in range(3, len(pieces))]


def vocabulary(path, tokens):
    path.write_text(json.dumps({token: i for i, token in enumerate(dict.fromkeys(tokens))}))
    return str(path)


def marian(folder):
    source, target = (subwords(folder / f"{n}.spm", lines, "unigram") for n, lines in zip("st", TRAIN, strict=True))
    ids = vocabulary(folder / "v", ["</s>", "<unk>", ">>fra<<", ">>deu<<", *sorted(source + target), "<pad>"])
    tokenizer = transformers.MarianTokenizer(str(folder / "s.spm"), str(folder / "t.spm"), ids)
    pad = len(tokenizer) - 1
    config = transformers.MarianConfig(
        **SHAPE, vocab_size=pad + 1, pad_token_id=pad, decoder_start_token_id=pad, forced_eos_token_id=None,
        activation_function="swish", scale_embedding=True,
    )  # fmt: skip
    return tokenizer, config


def m2m100(folder):
    pieces = subwords(folder / "m", TRAIN[0] + TRAIN[1], "bpe")
    ids = vocabulary(folder / "v", ["<s>", "<pad>", "</s>", "<unk>", *sorted(pieces)])
    tokenizer = transformers.M2M100Tokenizer(ids, str(folder / "m"))
    return tokenizer, transformers.M2M100Config(**SHAPE, vocab_size=len(pieces) + 112)


def nllb(folder):
    codes = transformers.models.nllb.tokenization_nllb.FAIRSEQ_LANGUAGE_CODES
    subwords(folder / "sentencepiece.bpe.model", TRAIN[0] + TRAIN[1], "bpe")
    tokenizer = transformers.NllbTokenizer.from_pretrained(folder, extra_special_tokens=codes)
    return tokenizer, transformers.M2M100Config(**SHAPE, vocab_size=len(tokenizer) + 2)


def t5(folder, kind=transformers.T5Config, extra_ids=4, **options):
    ids = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    subwords(folder / "spiece.model", TRAIN[0] + TRAIN[1], "unigram", **ids, **options)
    tokenizer = transformers.T5Tokenizer.from_pretrained(folder, extra_ids=extra_ids)
    shape = {"d_model": 32, "d_kv": 12, "d_ff": 40, "num_layers": 2, "num_decoder_layers": 1, "num_heads": 2}
    return tokenizer, kind(**shape, vocab_size=len(tokenizer) + 3, decoder_start_token_id=0)


def mt5(folder):
    return t5(folder, transformers.MT5Config, 0, user_defined_symbols=["<2fr>", "<2de>"])


# For each: its maker, and its prefixes from English to German.
FAMILIES = {
    "marian": (marian, ">>deu<<", ""),
    "m2m100": (m2m100, "__en__", "__de__"),
    "nllb": (nllb, "eng_Latn", "deu_Latn"),
    "t5": (t5, "", ""),
    "mt5": (mt5, "<2de>", ""),
}
EN_DE = ["data.source_language=en", "data.target_language=de"]


def write_random_model(family, folder):
    (folder / "parts").mkdir(parents=True)
    tokenizer, config = FAMILIES[family][0](folder / "parts")
    torch.manual_seed(1)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    if family == "mt5":
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    with torch.no_grad():
        for name, tensor in model.state_dict().items():
            if "embed_positions" not in name:
                tensor.normal_(1 if "norm.weight" in name else 0, 0.3)
    model.save_pretrained(folder / "model")
    tokenizer.save_pretrained(folder / "model")
    return folder / "model"


class Theirs:
    """A folder in transformers. `prefixes` are the source's and the target's."""

    def __init__(self, folder, prefixes=("", "")):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.model, found = transformers.AutoModelForSeq2SeqLM.from_pretrained(
            folder, dtype=torch.float32, output_loading_info=True
        )
        assert not [name for name in found["missing_keys"] if "embed_positions" not in name]
        self.prefixes = prefixes
        if isinstance(self.tokenizer, transformers.M2M100Tokenizer):
            self.tokenizer.tgt_lang = "de"  # It splits no target without one.

    def ids(self, line, side):
        prefix, tokenizer = self.prefixes[side], self.tokenizer
        key = "text_target" if side else "text"
        if not side and not self.prefixes[1]:
            return tokenizer(f"{prefix} {line}".strip()).input_ids
        start = tokenizer.convert_tokens_to_ids(prefix.split())
        return [*start, *tokenizer(**{key: line}, add_special_tokens=False).input_ids, tokenizer.eos_token_id]

    @torch.no_grad()
    def losses(self, sources, targets):
        found = []
        for source, target in zip(sources, targets, strict=True):
            labels = torch.tensor([self.ids(target, 1)])
            logits = self.model(torch.tensor([self.ids(source, 0)]), labels=labels).logits
            found.append(torch.nn.functional.cross_entropy(logits[0], labels[0], reduction="none").tolist())
        return found

    def translate(self, sources, longest=LONGEST):
        start = [self.model.config.decoder_start_token_id, *self.ids("", 1)[:-1]]
        never = [i for i in (self.tokenizer.pad_token_id, self.tokenizer.bos_token_id) if i is not None]
        options = {"num_beams": 1, "max_new_tokens": longest, "suppress_tokens": never, "forced_eos_token_id": None}
        outputs = (
            self.model.generate(torch.tensor([self.ids(line, 0)]), decoder_input_ids=torch.tensor([start]), **options)
            for line in sources
        )
        return [output[0, len(start) :].tolist() for output in outputs]


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def our_scores(model, folder, sources, targets, *settings):
    """The targets' tokens, and their losses."""
    files = [
        "--features_file",
        write_lines(folder / "s", sources),
        "--predictions_file",
        write_lines(folder / "t", targets),
    ]
    lines = run("--checkpoint_path", model, "--set", "score.with_token_level=true", *settings, "score", *files).stdout
    fields = [line.split(" ||| ") for line in lines.splitlines()]
    return [each[1].split(" ") for each in fields], [[float(loss) for loss in each[2].split()] for each in fields]


def our_translations(model, sources, *settings, longest=LONGEST):
    greedy = f"params={{beam_width: 1, maximum_decoding_length: {longest}}}"
    text = "".join(f"{line}\n" for line in sources).encode()
    result = run("--checkpoint_path", model, "--set", greedy, *settings, "infer", "--features_file", "-", stdin=text)
    return result.stdout.splitlines()


def assert_same_losses(found, expected, tolerance=1e-3):
    for ours, theirs in zip(found, expected, strict=True):
        assert ours == pytest.approx(theirs, abs=tolerance)


def assert_agrees(model, theirs, folder, *settings, sources=SOURCES, targets=TARGETS):
    tokens, losses = our_scores(model, folder, sources, targets, *settings)
    if not getattr(theirs.tokenizer, "separate_vocabs", False):
        assert [theirs.tokenizer.convert_tokens_to_ids(each) for each in tokens] == [theirs.ids(t, 1) for t in targets]
    assert_same_losses(losses, theirs.losses(sources, targets))
    return tokens, losses


def ctranslate2_losses(folder, sources, targets, source_prefix):
    """`targets` are tokens."""
    name = "sentencepiece.model" if (folder / "sentencepiece.model").exists() else "source.model"
    pieces = sentencepiece.SentencePieceProcessor(str(folder / name)).encode(sources, out_type=str)
    results = ctranslate2.Translator(str(folder)).score_batch(
        [source_prefix + p for p in pieces], [t[:-1] for t in targets]
    )
    return [[-value for value in result.log_probs] for result in results]


def run_example(folder, monkeypatch, capsys):
    """What the model card's example prints."""
    (code,) = re.findall(r"(?s)```python\n(.*?)```", (folder / "README.md").read_text())
    capsys.readouterr()
    with monkeypatch.context() as inside:
        inside.chdir(folder)
        inside.syspath_prepend(folder)
        exec(code, {})
    return capsys.readouterr().out.strip()


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def converted_losses(folder, theirs, sources, targets):
    """Of the folder that CTranslate2's converter wrote, which is given the tokens of the original's tokenizer."""
    names = theirs.tokenizer.convert_ids_to_tokens
    results = ctranslate2.Translator(str(folder)).score_batch(
        [names(theirs.ids(line, 0)) for line in sources], [names(theirs.ids(line, 1)[:-1]) for line in targets]
    )
    return [[-value for value in result.log_probs] for result in results]
