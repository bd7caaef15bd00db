"""Translation memories, tags, new vocabularies and several validation sets."""

import gzip
import json
import shlex
from xml.sax.saxutils import escape

import numpy as np
import pytest
import sentencepiece
from conftest import REPO, SMALL_DEMO, events, lines_of, run, weights_of
from deployed import Deployed

PAIRS = list(zip(*(lines_of(REPO / f"data/train.{side}") for side in ("src", "tgt")), strict=True))
FEW = [*PAIRS[:200], ("Tom & <Jerry> say “é”.", "猫 > 'x'")]


def tmx(pairs, source="en-US", target="de-DE", prolog="", attribute="xml:lang", extra="", code="", space=""):
    def variant(language, text):
        return f'{space}<tuv {attribute}="{language}">{space}<seg>{code}{escape(text)}</seg>{space}</tuv>'

    units = "".join(f"{space}<tu>{extra}{variant(target, b)}{variant(source, a)}</tu>" for a, b in pairs)
    return f'{prolog}<tmx version="1.4"><header srclang="{source}"/><body>{units}</body></tmx>'


DECLARED = '<?xml version="1.0" encoding="{}"?>\r\n<!DOCTYPE tmx SYSTEM "tmx14.dtd">\r\n'.format
MEMORIES = {
    "on one line": tmx(FEW).encode(),
    "UTF-16, properties and codes": tmx(
        FEW, prolog=DECLARED("utf-16"), extra='<prop type="x-Context">0, 0</prop>',
        code='<bpt i="1" type="bold"/><ept i="1"/>', space="\r\n  "
    ).encode("utf-16"),
    "big-endian UTF-16": ("\ufeff" + tmx(FEW, "EN", "DE")).encode("utf-16-be"),
    "converted, with the old declaration": tmx(FEW, prolog=DECLARED("UTF-16LE")).encode("utf-8-sig"),
    "version 1.1": tmx(FEW, "EN_gb", "de_AT", attribute="lang", code="<ph>&lt;br/&gt;</ph>").encode(),
    "Latin-1": tmx(FEW, prolog=DECLARED("ISO-8859-1")).encode("latin-1", "xmlcharrefreplace"),
    "a third language": tmx(FEW, extra='<note>n</note><tuv xml:lang="fr"><seg>non</seg></tuv>').encode(),
    "gzip": gzip.compress(tmx(FEW).encode()),
}  # fmt: skip


def short_run(model_dir, source, target):
    data = [f"data={{{use}_features_file: {source}, {use}_labels_file: {target}}}" for use in ("train", "eval")]
    options = [
        *data,
        "data={source_language: en, target_language: DE}",
        "train.max_step=2",
        "eval={scorers: [], save_eval_predictions: false}",
    ]
    run(*SMALL_DEMO, *options, "--model_dir", model_dir, "train", "--with_eval")
    return (model_dir / "ckpt-2/model.safetensors").read_bytes(), events(model_dir, "eval")


@pytest.fixture(scope="module")
def plain_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    for name, lines in zip("ab", zip(*FEW, strict=True), strict=True):
        (folder / name).write_text("\n".join(lines))
    return short_run(folder / "run", folder / "a", folder / "b")


@pytest.mark.parametrize("form", MEMORIES)
def test_a_tmx_gives_the_run_of_the_plain_files(plain_run, tmp_path, form):
    file = tmp_path / ("memory.tmx.gz" if form == "gzip" else "memory.TMX")
    file.write_bytes(MEMORIES[form])
    assert short_run(tmp_path / "run", file, file) == plain_run


def test_update_vocab_moves_rows_with_their_tokens_and_training_goes_on(tmp_path):
    run("build_vocab", "--save_vocab", tmp_path / "old", "data/train.src", "data/train.tgt")
    old = lines_of(tmp_path / "old")
    new = [*old[:3], "new1", *old[-4:2:-1], "new2"]
    (tmp_path / "new").write_text("\n".join(new))
    (tmp_path / "pair.tsv").write_text(f"{' '.join(old[3:9])}\t{' '.join(old[9:15])}\n")
    for sharing in ("all", "none"):
        before, after = tmp_path / sharing, tmp_path / f"{sharing}-updated"
        options = [
            *SMALL_DEMO,
            "data.subwords=null",
            f"model.share_embeddings={sharing}",
            "train={max_step: 20, moving_average_decay: 0.5}",
        ]
        run(
            *options,
            *(f"data.{side}_vocabulary={tmp_path}/old" for side in ("source", "target")),
            "--model_dir",
            before,
            "train",
        )
        run(
            "--model_dir",
            before,
            "update_vocab",
            "--output_dir",
            after,
            "--src_vocab",
            tmp_path / "new",
            "--tgt_vocab",
            tmp_path / "new",
        )
        kept = [token for token in [*old, "<unk>"] if token in [*new, "<unk>"]]
        rows = [[[*tokens, "<unk>"].index(token) for token in kept] for tokens in (old, new)]
        for file in ("model", "average", "optimizer"):
            theirs, ours = (weights_of(folder / "ckpt-20", file) for folder in (before, after))
            for name, array in theirs.items():
                by_token = name.startswith(("embeddings", "decoder/output_layer"))
                assert (
                    np.array_equal(ours[name][rows[1]], array[rows[0]])
                    if by_token
                    else np.array_equal(ours[name], array)
                )
        # With equal logits, a kept token's loss differs only through the softmax's sum.
        scores = [
            run(
                "--model_dir",
                folder,
                "score",
                "--features_file",
                tmp_path / "pair.tsv",
                "--predictions_file",
                tmp_path / "pair.tsv",
            )
            for folder in (before, after)
        ]
        assert float(scores[1].stdout.split()[0]) == pytest.approx(float(scores[0].stdout.split()[0]), abs=0.1)
        assert "Resuming" in run(*options, "train.max_step=30", "--model_dir", after, "train").stderr
        assert events(after, "train")[-1]["loss"] < events(before, "train")[-1]["loss"]


def test_from_a_model_and_a_tagged_memory_to_a_deployed_one(trained, tmp_path):
    def tagged(pairs):
        marked = [
            (f"[{a}]", f"[{b}]") if i % 3 == 0 else (a + "|", b + "|") if i % 3 == 1 else (a, b)
            for i, (a, b) in enumerate(pairs)
        ]
        return (
            tmx(marked)
            .replace("[", '<bpt i="1">b</bpt>')
            .replace("]", '<ept i="1">/b</ept>')
            .replace("|", "<ph>br</ph>")
        )

    (tmp_path / "client.tmx").write_text(tagged(PAIRS[:2000]))
    (tmp_path / "held-out.tmx").write_text(tagged(PAIRS[2000:2060]))
    (tmp_path / "my.yml").write_text(f"""
model_dir: {tmp_path}/run
data:
  train_features_file: {tmp_path}/client.tmx
  protected_tokens: ["{{name}}", ▁the]
  eval_sets:
    general: {{features_file: data/valid.src, labels_file: data/valid.tgt}}
    client: {{features_file: {tmp_path}/held-out.tmx}}
  main_eval_set: client
params: {{learning_rate: 0.01, maximum_decoding_length: 40, beam_width: 1}}
train: {{max_epochs: 12}}
eval: {{steps: 4 epochs}}
""")
    config = ["--device", "cpu", "--config", "configs/fine-tune.yml", tmp_path / "my.yml"]
    refusal = run(*config, "--checkpoint_path", trained, "train", "--with_eval", status=2).stderr
    _, *printed, folder = shlex.split(refusal.splitlines()[-1])
    run(*printed, tmp_path / folder)
    run(*config, "--checkpoint_path", tmp_path / "with-tags", "train", "--with_eval")
    scores = events(tmp_path / "run", "eval")
    assert [(event["step"], event["set"]) for event in scores[:2]] == [(0, "client"), (0, "general")]
    assert scores[0]["tags"] < 50 < 90 < scores[-2]["tags"]
    assert list(map(json.loads, run(*config, "eval").stdout.splitlines())) == scores[-2:]
    (folder,) = (tmp_path / "run/export").iterdir()
    assert int(folder.name) == max(scores[::2], key=lambda event: event["bleu"])["step"]
    deployed = Deployed(folder)
    assert deployed.source.encode("a{name}｟1/｠", out_type=str)[-2:] == ["{name}", "｟1/｠"]
    outputs = deployed.translate([f"｟1｠{source}｟/1｠" for source, _ in PAIRS[3000:3050]])
    assert sum(line.count("｟1｠") == line.count("｟/1｠") == 1 for line in outputs) >= 45


@pytest.mark.parametrize("side", ["features", "labels"])
def test_a_prefix_chooses_the_target_language(tmp_path, side):
    sources = lines_of(REPO / "data/valid.src")[:30]
    (tmp_path / "upper").write_text((REPO / "data/train.tgt").read_text().upper())
    files = (
        f"train_features_file: [data/train.src, data/train.src], train_labels_file: [data/train.tgt, {tmp_path}/upper]"
    )
    run(
        *SMALL_DEMO,
        f"data={{{files}, train_{side}_prefix: [<lower>, <upper>]}}",
        "train.max_step=300",
        "--model_dir",
        tmp_path,
        "train",
    )
    assert sentencepiece.SentencePieceProcessor(f"{tmp_path}/ckpt-300/sentencepiece.model").piece_to_id("<upper>") == 5
    for prefix in ("<lower>", "<upper>"):
        command = ["--model_dir", tmp_path, "--set", f"infer.{side}_prefix={prefix}", "infer", "--features_file", "-"]
        lines = run(*command, stdin="\n".join(sources).encode()).stdout.splitlines()
        assert sum(line.isupper() == (prefix == "<upper>") and "<" not in line for line in lines) >= 27
