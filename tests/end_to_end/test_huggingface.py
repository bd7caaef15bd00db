"""Hugging Face's models, in and out again, beside transformers and CTranslate2."""

import gzip
import json
import os
import pickle
import re
import shutil

import huggingface_hub
import pytest
from conftest import SMALL_DEMO, run, weights_of
from deployed import export
from published import (
    EN_DE,
    FAMILIES,
    SOURCES,
    TARGETS,
    Theirs,
    assert_agrees,
    assert_same_losses,
    ctranslate2_losses,
    edit_json,
    our_scores,
    our_translations,
    run_example,
    torch,
    transformers,
)
from published_folders import EACH_FAMILY, SHORT_RUN, copy_of, corpus, import_folder, letters
from safetensors.torch import load_file, save_file


@EACH_FAMILY
def test_an_import_splits_scores_and_translates_as_transformers_does(models, family, tmp_path):
    folder, imported = models(family)
    theirs = Theirs(folder, FAMILIES[family][1:])
    assert_agrees(imported, theirs, tmp_path, *EN_DE)
    if theirs.prefixes[1]:  # Its tokenizer puts the language where the tests do.
        assert theirs.tokenizer(SOURCES[0]).input_ids == theirs.ids(SOURCES[0], 0)
    ours = our_translations(imported, SOURCES[:4], *EN_DE)
    for line, ids in zip(ours, theirs.translate(SOURCES[:4]), strict=True):
        if max(ids) < len(theirs.tokenizer):  # A spare row has no text.
            assert letters(line) == letters("".join(theirs.tokenizer.convert_ids_to_tokens(ids)).replace("</s>", ""))


def save_bin(weights, folder, **options):
    torch.save(weights, folder / "pytorch_model.bin", **options)


def save_shards(weights, folder):
    places = {name: f"pytorch_model-{i % 2}.bin" for i, name in enumerate(weights)}
    for shard in set(places.values()):
        torch.save({name: weights[name] for name in weights if places[name] == shard}, folder / shard)
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": places}))


def save_views(weights, folder):
    """Each matrix is transposed in its storage, and starts within it."""
    views = {name: torch.cat([t.T, t.T])[t.shape[1] :].T if t.dim() == 2 else t for name, t in weights.items()}
    save_bin(views, folder, pickle_protocol=4)


CONTAINERS = {
    "zip": lambda model, folder: save_bin(model.state_dict(), folder),
    "legacy": lambda model, folder: save_bin(model.state_dict(), folder, _use_new_zipfile_serialization=False),
    "shards": lambda model, folder: save_shards(model.state_dict(), folder),
    "views": lambda model, folder: save_views(model.state_dict(), folder),
    "safetensors shards": lambda model, folder: model.save_pretrained(folder, max_shard_size="20KB"),
}


@pytest.mark.parametrize("family", ["marian", "m2m100", "nllb", "t5"])
@pytest.mark.parametrize("container", CONTAINERS)
def test_each_container_gives_the_same_weights(models, family, container, tmp_path):
    folder, imported = models(family)
    copy = copy_of(folder, tmp_path, without=["model.safetensors"])
    CONTAINERS[container](Theirs(folder).model, copy)
    import_folder(copy, tmp_path / "again")
    found, expected = (weights_of(each / "ckpt-0") for each in (tmp_path / "again", imported))
    assert found.keys() == expected.keys()
    for name, values in found.items():
        assert abs(values - expected[name]).max() <= (1e-6 if "positions" in name else 0), name


@pytest.mark.parametrize("kind", ["float64", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_each_float_type_is_widened_as_pytorch_does(models, kind, tmp_path):
    copy = copy_of(models("t5")[0], tmp_path)
    narrow = {name: t.to(getattr(torch, kind)) for name, t in load_file(copy / "model.safetensors").items()}
    save_file(narrow, copy / "model.safetensors")
    import_folder(copy, tmp_path / "again")
    found = weights_of(tmp_path / "again/ckpt-0")["encoder/layers/1/ffn/output/weight"]
    assert (found == narrow["encoder.block.1.layer.1.DenseReluDense.wo.weight"].float().numpy()).all()


@EACH_FAMILY
def test_a_fine_tuned_model_goes_back_with_its_ids_and_to_ctranslate2(models, family, tmp_path, monkeypatch, capsys):
    folder, imported = models(family)
    model = tmp_path / "run"
    settings = [*EN_DE, *corpus(tmp_path), *SHORT_RUN, "params={beam_width: 1, maximum_decoding_length: 8}"]
    run("--model_dir", model, "--checkpoint_path", imported, "--set", *settings, "train")
    export(model, tmp_path / "hf", "huggingface")
    theirs, original = Theirs(tmp_path / "hf", FAMILIES[family][1:]), Theirs(folder, FAMILIES[family][1:])
    assert (type(theirs.model), type(theirs.tokenizer)) == (type(original.model), type(original.tokenizer))
    assert [theirs.ids(line, 0) for line in SOURCES] == [original.ids(line, 0) for line in SOURCES]
    tokens, losses = assert_agrees(model, theirs, tmp_path)  # The checkpoint knows its languages now.
    assert losses != our_scores(imported, tmp_path, SOURCES, TARGETS, *EN_DE)[1]

    import_folder(tmp_path / "hf", tmp_path / "back")
    assert_same_losses(our_scores(tmp_path / "back", tmp_path, SOURCES, TARGETS, *EN_DE)[1], losses)

    export(model, tmp_path / "ct2")
    prefix = ["▁", "<2de>"] if family == "mt5" else FAMILIES[family][1].split()
    assert_same_losses(ctranslate2_losses(tmp_path / "ct2", SOURCES, tokens, prefix), losses)

    (ours,) = our_translations(model, ["The house is wonderful."], longest=8)
    for kind in ("hf", "ct2"):
        printed = letters(run_example(tmp_path / kind, monkeypatch, capsys))
        assert printed[:3] == letters(ours)[:3] or "<" in ours or "_" in ours  # They leave out special tokens.


def test_pieces_and_tokens_that_only_tokenizer_json_has_are_used(models, tmp_path):
    copy = copy_of(models("nllb")[0], tmp_path)
    shutil.copy(models("nllb")[0].parent / "parts/sentencepiece.bpe.model", copy)
    content = json.loads((copy / "tokenizer.json").read_text())
    content["model"]["vocab"] |= {piece: len(content["model"]["vocab"]) + i for i, piece in enumerate(["ꙮ", "ꙮꙮ"])}
    content["model"]["merges"].append(["ꙮ", "ꙮ"])
    (copy / "tokenizer.json").write_text(json.dumps(content))
    theirs = Theirs(copy, FAMILIES["nllb"][1:])
    theirs.tokenizer.add_tokens(["Kx9"])
    theirs.model.resize_token_embeddings(len(theirs.tokenizer), mean_resizing=False)
    theirs.tokenizer.save_pretrained(copy)
    theirs.model.save_pretrained(copy)
    import_folder(copy, tmp_path / "ours")
    lines = ["aꙮꙮꙮ b", "a Kx9b aKx9 b"]
    tokens, _ = assert_agrees(tmp_path / "ours", theirs, tmp_path, *EN_DE, sources=lines, targets=lines)
    assert "ꙮꙮ" in tokens[0]
    assert tokens[1].count("Kx9") == 2


@pytest.mark.parametrize(("family", "name"), [("nllb", "sentencepiece.bpe.model"), ("t5", "spiece.model")])
def test_an_exports_two_tokenizer_files_agree(models, family, name, tmp_path):
    export(models(family)[1], tmp_path / "hf", "huggingface")
    theirs = Theirs(tmp_path / "hf", FAMILIES[family][1:])
    assert (tmp_path / "hf" / name).exists()
    (tmp_path / "hf/tokenizer.json").unlink()
    import_folder(tmp_path / "hf", tmp_path / "ours")
    assert_agrees(tmp_path / "ours", theirs, tmp_path, *EN_DE)


@pytest.mark.parametrize("family", ["nllb", "t5"])
def test_placeholders_and_prefixes_survive_the_export(models, family, tmp_path):
    lines = [f"{line} ｟1｠{line}｟/1｠" for line in SOURCES]
    settings = [*EN_DE, *corpus(tmp_path, lines, lines), "data.train_features_prefix=<bt>"]
    model = tmp_path / "run"
    run("--checkpoint_path", models(family)[1], "--set", *settings, "update_vocab", "--output_dir", model)
    run("--model_dir", model, "--set", *settings, *SHORT_RUN, "train")
    assert "has a MarianTokenizer" in export(model, tmp_path / "hf", "huggingface").stderr
    source_prefix, target_prefix = FAMILIES[family][1:]
    theirs = Theirs(tmp_path / "hf", (f"{source_prefix} <bt>", target_prefix))
    assert_agrees(model, theirs, tmp_path, sources=lines, targets=lines)


WITH_EOS = "data.source_sequence_controls.end=true"
T5_LAYERS = "norm: rms, positions: buckets, mha_bias: false, ffn_bias: false, scale_attention_scores: false"


@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        (["model.share_embeddings=all"], "m2m_100"),
        (["model={share_embeddings: all, output_layer_bias: false}", WITH_EOS], "m2m_100"),
        (["model.share_embeddings=none", "data.source_sequence_controls={start: true, end: true}"], "m2m_100"),
        (["model.share_embeddings=target", "data.subwords.target.vocab_size=330", WITH_EOS], "m2m_100"),
        ([f"model={{{T5_LAYERS}, scale_embeddings: false, output_layer_bias: false, share_embeddings: all}}"], "t5"),
    ],
)
def test_a_model_trained_here_becomes_the_family_that_can_hold_it(settings, kind, tmp_path, monkeypatch, capsys):
    model = tmp_path / "run"
    run(*SMALL_DEMO, *settings, "train.max_step=40", "params.beam_width=1", "--model_dir", model, "train")
    export(model, tmp_path / "hf", "huggingface")
    theirs = Theirs(tmp_path / "hf")
    assert theirs.model.config.model_type == kind
    assert_agrees(model, theirs, tmp_path)
    assert (
        run_example(tmp_path / "hf", monkeypatch, capsys)
        == our_translations(model, ["The house is wonderful."], longest=40)[0]
    )


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("model.pre_norm=false", "its own positions"),
        ("model.positions=rotary", "model.positions: sinusoids in place of rotary"),
        ("data.subwords.target.vocab_size=330", "EOS after each source"),
    ],
)
def test_a_model_that_no_family_can_hold_is_refused_before_step_1(setting, cause, tmp_path):
    exporting = "eval={export_on_best: loss, export_format: huggingface}"
    assert (
        cause
        in run(
            *SMALL_DEMO,
            "model.share_embeddings=target",
            setting,
            exporting,
            "--model_dir",
            tmp_path,
            "train",
            "--with_eval",
            status=2,
        ).stderr
    )
    assert not list(tmp_path.glob("ckpt-*"))


@pytest.mark.parametrize(
    ("family", "setting", "expected"),
    [
        ("nllb", "target_language=pt-BR", "por_Latn"),
        ("nllb", "target_language=zh-TW", "zho_Hant"),
        ("nllb", "target_language=ar", "arb_Arab"),
        ("nllb", "target_language=swh", "swh_Latn"),
        ("nllb", "target_language_token=ace_Arab", "ace_Arab"),
        ("m2m100", "target_language=deu_Latn", "__de__"),
    ],
)
def test_a_language_finds_its_token(models, family, setting, expected, tmp_path):
    assert our_scores(models(family)[1], tmp_path, ["a"], ["a"], EN_DE[0], f"data.{setting}")[0][0][0] == expected


@pytest.mark.parametrize(
    ("family", "setting", "words"),
    [
        ("nllb", "data.target_language=zh", ["zho_Hans", "zho_Hant"]),
        ("nllb", "data.target_language=german", ["deu_Latn (German)", "--add_language"]),
        ("nllb", "data.target_language_token=deu_Latin", ["deu_Latn"]),
        ("marian", "data.target_language=es", [">>deu<<", ">>fra<<"]),
        ("marian", "data.source_language_token='>>deu<<'", ["never told"]),
        ("t5", "data.target_language_token=deu_Latn", ["no language tokens"]),
        ("t5", "train.precision=float16", ["65,504", "auto"]),
    ],
)
def test_a_wrong_setting_gets_the_candidates_or_the_reason(models, family, setting, words):
    error = run(
        "--checkpoint_path", models(family)[1], "--set", setting, "infer", "--features_file", "-", status=2
    ).stderr
    assert all(word in error for word in words), error


def test_a_multilingual_model_without_languages_warns(models):
    log = run("--checkpoint_path", models("nllb")[1], "infer", "--features_file", "-", stdin=b"a\n").stderr
    assert "data.target_language" in log


def test_decoding_settings_and_the_licence_come_along(models, tmp_path):
    copy = copy_of(models("nllb")[0], tmp_path)
    code = transformers.AutoTokenizer.from_pretrained(copy).convert_tokens_to_ids("fra_Latn")
    edit_json(copy / "generation_config.json", num_beams=3, max_length=6, forced_bos_token_id=code)
    (copy / "README.md").write_text("---\r\ntags:\r\n- x\r\nlicense: 'cc-by-nc-4.0'\r\n---\r\nlicense: mit\r\n")
    assert "cc-by-nc-4.0, which forbids commercial use" in import_folder(copy, tmp_path / "ours")
    tokens, _ = our_scores(tmp_path / "ours", tmp_path, ["a"], ["a"], EN_DE[0])
    assert tokens[0][0] == "fra_Latn"
    result = run(
        "--model_dir", tmp_path / "ours", "--set", "infer.n_best=0", "infer", "--features_file", "-", stdin=b"a\n"
    )
    assert result.stdout.count("\n") == 3
    assert "(5 tokens)" in result.stderr
    export(tmp_path / "ours", tmp_path / "hf", "huggingface")
    assert 'license: "cc-by-nc-4.0"' in (tmp_path / "hf/README.md").read_text()


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def index_outside(folder):
    (folder / "model.safetensors").rename(folder.parent / "outside.safetensors")
    (folder / "model.safetensors.index.json").write_text('{"weight_map": {"a": "../outside.safetensors"}}')


def as_bin(folder, change):
    weights = load_file(folder / "model.safetensors")
    save_bin(weights, folder)
    (folder / "model.safetensors").unlink()
    change(folder / "pytorch_model.bin")


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    table = max(torch.load(path).values(), key=torch.numel).numpy().tobytes()
    content[content.index(table) + 1000] ^= 1
    path.write_bytes(content)


DAMAGES = {
    "model_type is 'mbart'": lambda f: edit_json(f / "config.json", model_type="mbart"),
    "has the shape": lambda f: edit_json(f / "config.json", encoder_ffn_dim=7),
    "has no use for": lambda f: edit_json(f / "config.json", encoder_layers=1),
    "lacks the tensor": lambda f: edit_json(f / "config.json", decoder_layers=2),
    "legacy_behaviour": lambda f: edit_json(f / "tokenizer_config.json", legacy_behaviour=True),
    "is missing": lambda f: (f / "tokenizer.json").unlink(),
    "not a file beside it": index_outside,
    "git lfs pull": lambda f: (f / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n"),
    "cut short": lambda f: os.truncate(f / "model.safetensors", 30000),
    "CRC": lambda f: as_bin(f, flip_a_bit),
    "posix.mkdir": lambda f: as_bin(f, lambda path: torch.save({"a": MakesAFolder(f / "made")}, path)),
    "doesn't start as PyTorch's": lambda f: as_bin(f, lambda path: path.write_bytes(pickle.dumps([1]))),
}


@pytest.mark.parametrize("cause", DAMAGES)
def test_a_folder_that_cant_be_imported_is_refused_with_the_cause(models, cause, tmp_path):
    copy = copy_of(models("nllb")[0], tmp_path)
    DAMAGES[cause](copy)
    assert cause in import_folder(copy, tmp_path / "ours", status=2)
    assert not (copy / "made").exists()
    assert not list(tmp_path.glob("ours/*"))


def test_other_commands_say_to_import_a_folder_and_write_nothing_into_it(models, tmp_path):
    copy = copy_of(models("t5")[0], tmp_path)
    names = sorted(copy.iterdir())
    assert "import --input_dir" in run("--checkpoint_path", copy, "infer", "--features_file", "-", status=2).stderr
    assert "Hugging Face" in run(*SMALL_DEMO, "--model_dir", copy, "train", status=2).stderr
    assert sorted(copy.iterdir()) == names


def test_the_real_t5_small_agrees_with_transformers(shared_data, tmp_path):
    try:  # By their client, so that no fault of ours can make this a skip.
        huggingface_hub.hf_hub_download("google-t5/t5-small", "config.json", cache_dir=tmp_path / "theirs")
    except OSError as error:
        pytest.skip(f"t5-small can't be downloaded: {error}")
    fetch = run("import", "--hub", "google-t5/t5-small", "--output_dir", tmp_path / "t5")
    assert "apache-2.0" in fetch.stderr
    sources, targets = (
        # It lacks these marks, so transformers would lose them.
        re.sub(
            "[‚‘]", "'", gzip.decompress((shared_data / f"ntrex/test.{side}.gz").read_bytes()).decode()
        ).splitlines()[:6]
        for side in ("en", "de")
    )
    targets.append("00000005 at 00:00:00")  # Splits that tie.
    sources.append(targets[-1])
    prefixes = ("translate English to German:", "")
    _, losses = assert_agrees(
        tmp_path / "t5", Theirs("google-t5/t5-small", prefixes), tmp_path, *EN_DE, sources=sources, targets=targets
    )
    assert our_translations(tmp_path / "t5", ["The house is wonderful."], *EN_DE) == ["Das Haus ist wunderbar."]
    assert our_translations(tmp_path / "t5", ["The <b>house</b> is wonderful."], *EN_DE) == [
        "Das <b>Haus</b> ist wunderbar."
    ]
    export(tmp_path / "t5", tmp_path / "hf", "huggingface")
    assert_same_losses(Theirs(tmp_path / "hf", prefixes).losses(sources, targets), losses)
