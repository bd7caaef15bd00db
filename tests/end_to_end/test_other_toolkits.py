"""Exports in CTranslate2's converter and in transformers 4, and imports of what that converter writes."""

import json
import os
import shutil
import subprocess
import sys

import ctranslate2
import pytest
from conftest import REPO, SMALL_DEMO, run
from deployed import export
from published import (
    EN_DE,
    FAMILIES,
    SHAPE,
    SOURCES,
    TARGETS,
    TRAIN,
    Theirs,
    assert_agrees,
    assert_same_losses,
    converted_losses,
    edit_json,
    our_scores,
    our_translations,
    torch,
    write_lines,
    write_random_model,
)
from safetensors.torch import load_file, save_file

WITH_EOS = "data.source_sequence_controls.end=true"
T5_LAYERS = "norm: rms, positions: buckets, mha_bias: false, ffn_bias: false, scale_attention_scores: false"
TRAINED_HERE = {
    "plain": ["model.share_embeddings=all"],
    "as m2m100": ["model={share_embeddings: all, position_table: 256}", WITH_EOS],
    "as marian": ["model={share_embeddings: all, position_table: 256, pre_norm: false}", WITH_EOS],
    "own tables": ["model.share_embeddings=none", WITH_EOS],
    "own subwords": ["model.share_embeddings=target", "data.subwords.target.vocab_size=330", WITH_EOS],
    "like t5": [f"model={{{T5_LAYERS}, scale_embeddings: false, output_layer_bias: false, share_embeddings: all}}"],
}
LINES = {"sources": SOURCES[:6], "targets": TARGETS[:6]}


def write_convertible_model(family, folder):
    """The converter has one number of heads, and leaves out Marian's <pad>, which a real model never predicts."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(SHAPE, "decoder_attention_heads", SHAPE["encoder_attention_heads"])
        model = write_random_model(family, folder)
    if family == "marian":
        weights = load_file(model / "model.safetensors")
        weights["final_logits_bias"][0, -1] = -30
        weights["model.shared.weight"][-1] = 0
        save_file(weights, model / "model.safetensors", {"format": "pt"})
    return model


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Gives a folder with a `run` and its export `hf`, and the prefixes. A family's also has its original `model`."""
    root = tmp_path_factory.mktemp("exported")

    def folder_of(name):
        folder = root / name
        if name in FAMILIES and not folder.exists():
            run("import", "--input_dir", write_convertible_model(name, folder), "--output_dir", folder / "run")
            files = write_lines(folder / "c.en", TRAIN[0][:200]), write_lines(folder / "c.de", TRAIN[1][:200])
            data = f"data={{train_features_file: {files[0]}, train_labels_file: {files[1]}}}"
            short = ["params.learning_rate=0.02", "train={batch_size: 20, max_step: 3}"]
            run("--model_dir", folder / "run", "--set", *EN_DE, data, *short, "train")
        elif not folder.exists():
            run(*SMALL_DEMO, *TRAINED_HERE[name], "train.max_step=40", "--model_dir", folder / "run", "train")
        if not (folder / "hf").exists():
            export(folder / "run", folder / "hf", "huggingface")
        return folder, FAMILIES[name][1:] if name in FAMILIES else ("", "")

    return folder_of


def convert(folder, output):
    ctranslate2.converters.TransformersConverter(str(folder)).convert(str(output))
    return output


@pytest.mark.parametrize("name", [*FAMILIES, "as m2m100", "as marian", "like t5"])
def test_an_export_scores_the_same_after_ctranslate2s_converter(exported, name, tmp_path):
    folder, prefixes = exported(name)
    theirs = Theirs(folder / "hf", prefixes)
    _, losses = assert_agrees(folder / "run", theirs, tmp_path, **LINES)
    assert_same_losses(converted_losses(convert(folder / "hf", tmp_path / "ct2"), theirs, **LINES), losses)


def test_an_export_that_the_converter_would_misread_says_so(exported, tmp_path):
    for name, feature in [("own subwords", "two vocabularies"), ("plain", "positions")]:
        assert f"misreads this model's {feature}" in export(exported(name)[0] / "run", tmp_path, "huggingface").stderr


def test_positions_that_the_converter_has_moved_are_put_back(exported, tmp_path):
    folder, _ = exported("plain")
    shutil.copy(folder / "hf/tokenizer.json", convert(folder / "hf", tmp_path / "ct2"))  # It adds no </s>.
    run("import", "--input_dir", tmp_path / "ct2", "--output_dir", tmp_path / "in")
    assert_agrees(tmp_path / "in", Theirs(folder / "hf"), tmp_path, **LINES)


@pytest.mark.parametrize("name", [*FAMILIES, *TRAINED_HERE])
def test_an_export_works_in_transformers_4(exported, name, tmp_path):
    packages = os.environ.get("NMT_TRAIN_TEST_TRANSFORMERS_4")
    if not packages:
        pytest.skip("NMT_TRAIN_TEST_TRANSFORMERS_4 may name a folder that `pip install --target` has put it into")
    folder, prefixes = exported(name)
    answer = subprocess.run(
        [sys.executable, REPO / "tests/end_to_end/in_transformers_4.py", folder / "hf"],
        input=json.dumps({"prefixes": prefixes, **LINES}), env=os.environ | {"PYTHONPATH": packages},
        stdout=subprocess.PIPE, text=True, check=True,
    )  # fmt: skip
    theirs = json.loads(answer.stdout)
    assert_same_losses(theirs["losses"], our_scores(folder / "run", tmp_path, **LINES)[1])
    if name in TRAINED_HERE:
        assert theirs["translations"] == our_translations(folder / "run", LINES["sources"])


@pytest.mark.parametrize("is_signed", [True, False], ids=["new converter", "old converter"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_converted_model_comes_in_with_its_end_token_and_its_languages(exported, family, is_signed, tmp_path):
    folder, prefixes = exported(family)
    original = folder / ("hf" if family == "m2m100" else "model")  # The converter fails on transformers 5's M2M100.
    converted = convert(original, tmp_path / "ct2")
    names = ["*.spm", "sentencepiece.bpe.model", "tokenizer.json"] if is_signed else ["*.spm", "*.model"]
    for file in [file for name in names for file in (folder / "model").glob(name)] or (folder / "parts").glob(
        "*.model"
    ):
        shutil.copy(file, converted)
    if not is_signed:
        config = json.loads((converted / "config.json").read_text())
        (converted / "config.json").write_text(json.dumps({k: v for k, v in config.items() if k != "loader"}))
    run("import", "--input_dir", converted, "--output_dir", tmp_path / "in")
    _, losses = assert_agrees(tmp_path / "in", Theirs(original, prefixes), tmp_path, *EN_DE, **LINES)
    if family in ("marian", "nllb"):  # And it goes back.
        export(tmp_path / "in", tmp_path / "hf", "huggingface")
        assert_same_losses(Theirs(tmp_path / "hf", prefixes).losses(**LINES), losses)


def test_a_t5_with_its_own_output_layer_keeps_its_scale_and_stays_out_of_float16(exported, tmp_path):
    model = shutil.copytree(exported("t5")[0] / "model", tmp_path / "model")
    weights = load_file(model / "model.safetensors")
    weights["lm_head.weight"] = torch.randn(weights["shared.weight"].shape, generator=torch.manual_seed(1))
    save_file(weights, model / "model.safetensors", {"format": "pt"})
    edit_json(model / "config.json", scale_decoder_outputs=True)
    run("import", "--input_dir", model, "--output_dir", tmp_path / "in")
    export(tmp_path / "in", tmp_path / "hf", "huggingface")
    assert json.loads((tmp_path / "hf/config.json").read_text())["tie_word_embeddings"] is False
    assert_same_losses(Theirs(tmp_path / "hf").losses(**LINES), Theirs(model).losses(**LINES))
    assert "overflows" in export(tmp_path / "in", tmp_path / "half", "ctranslate2_float16", status=2).stderr
