"""Small random models, in the layouts that older versions of transformers gave the real repositories."""

import json

import pytest
from conftest import run
from deployed import export
from published import (
    EN_DE,
    FAMILIES,
    SHAPE,
    TRAIN,
    Theirs,
    assert_agrees,
    edit_json,
    our_scores,
    subwords,
    torch,
    transformers,
    vocabulary,
    write_random_model,
)
from safetensors.torch import load_file, save_file
from tokenizers import AddedToken, Regex, Tokenizer, normalizers, pre_tokenizers


def imported(folder):
    return folder.parent / "in", run("import", "--input_dir", folder, "--output_dir", folder.parent / "in").stderr


def write_tc_big(folder):
    """Its tokens are in byte order, with the special ones among them, and its weights are float16."""
    folder.mkdir()
    pieces = [
        subwords(folder / f"{n}.spm", lines, "unigram") for n, lines in zip(("source", "target"), TRAIN, strict=True)
    ]
    tokens = [*sorted({*pieces[0], *pieces[1], "</s>", "<s>", "<unk>", ">>pob<<", ">>por<<"}), "<pad>"]
    vocabulary(folder / "vocab.json", tokens)
    (folder / "tokenizer_config.json").write_text(
        '{"source_lang": "en", "target_lang": "pt", "separate_vocabs": false}'
    )
    pad = len(tokens) - 1
    ids = {"pad_token_id": pad, "decoder_start_token_id": pad, "eos_token_id": tokens.index("</s>"), "bos_token_id": 0}
    torch.manual_seed(1)
    config = transformers.MarianConfig(**SHAPE, **ids, vocab_size=pad + 1, activation_function="relu", init_std=0.3)
    model = transformers.MarianMTModel(config).half()
    model.save_pretrained(folder)
    edit_json(folder / "config.json", init_std=0.02)
    return {name: tensor for name, tensor in model.state_dict().items() if "embed_positions" not in name}


@pytest.mark.parametrize(
    ("version", "deviation", "is_tied", "is_stale"),
    [("4.18.0.dev0", 0.02, True, True), ("4.44.0", 0.3, True, True), ("5.1.0", 0.02, True, True),
     ("5.1.0", 0.3, True, False), ("4.44.0", 0.02, False, False)],
)  # fmt: skip
def test_an_output_layer_that_opus_never_trained_is_left_out(tmp_path, version, deviation, is_tied, is_stale):
    folder = tmp_path / "model"
    weights = write_tc_big(folder)
    theirs = Theirs(folder, (">>pob<<", ""))
    weights["lm_head.weight"] = (deviation * torch.randn(weights["lm_head.weight"].shape)).half()
    if not is_stale:
        theirs.model.lm_head.weight = torch.nn.Parameter(weights["lm_head.weight"].float())
    (folder / "model.safetensors").unlink()
    torch.save(weights, folder / "pytorch_model.bin")
    edit_json(folder / "config.json", transformers_version=version, tie_word_embeddings=is_tied)
    model, log = imported(folder)
    assert ("lm_head.weight is left out" in log) == is_stale
    assert_agrees(model, theirs, tmp_path, "data.target_language=pt-BR")
    if version.startswith("4.18"):
        export(model, tmp_path / "hf", "huggingface")
        assert json.loads((tmp_path / "hf/vocab.json").read_text()) == json.loads((folder / "vocab.json").read_text())
        assert_agrees(model, Theirs(tmp_path / "hf", theirs.prefixes), tmp_path, "data.target_language=pt-BR")


def test_nllb_of_2022_has_its_codes_only_in_the_map_of_special_tokens(tmp_path):
    folder = write_random_model("nllb", tmp_path)
    theirs = Theirs(folder, FAMILIES["nllb"][1:])
    codes = transformers.models.nllb.tokenization_nllb.FAIRSEQ_LANGUAGE_CODES
    (folder / "special_tokens_map.json").write_text(json.dumps({"additional_special_tokens": codes}))
    nulls = dict.fromkeys(["src_lang", "tgt_lang", "additional_special_tokens"])
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "NllbTokenizer", **nulls}))
    for name in ("model.safetensors", "generation_config.json"):
        (folder / name).unlink()
    torch.save(theirs.model.state_dict(), folder / "pytorch_model.bin")
    edit_json(folder / "config.json", transformers_version="4.21.0.dev0", max_length=200)
    assert_agrees(imported(folder)[0], theirs, tmp_path, *EN_DE)


def test_madlad_has_its_table_only_under_the_decoders_name(tmp_path):
    folder = write_random_model("mt5", tmp_path)
    theirs = Theirs(folder, FAMILIES["mt5"][1:])
    weights = load_file(folder / "model.safetensors")
    weights["decoder.embed_tokens.weight"] = weights.pop("shared.weight")
    save_file(weights, folder / "model.safetensors")
    edit_json(folder / "config.json", model_type="t5", transformers_version="4.23.1", tie_word_embeddings=False)
    assert_agrees(imported(folder)[0], theirs, tmp_path, *EN_DE)


@pytest.mark.parametrize(("scheme", "strips"), [("always", False), ("always", True), ("first", True)])
def test_spaces_beside_added_tokens_count_as_tokenizer_json_says(tmp_path, scheme, strips):
    folder = write_random_model("t5", tmp_path)
    theirs = Tokenizer.from_file(str(folder / "tokenizer.json"))
    theirs.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=scheme)
    strip = normalizers.Strip(left=False, right=strips)
    theirs.normalizer = normalizers.Sequence([theirs.normalizer, strip, normalizers.Replace(Regex(" {2,}"), "▁")])
    theirs.add_tokens(["NEW", AddedToken("LEFT", lstrip=True)])
    theirs.save(str(folder / "tokenizer.json"))
    lines = ["a NEW day", "aNEWday", "a LEFT day", "a <extra_id_1> day <extra_id_2>s", "a NEW NEW"]
    expected = [list(map(str.strip, theirs.encode(line).tokens)) for line in lines]
    model = imported(folder)[0]
    assert our_scores(model, tmp_path, lines, lines)[0] == expected
    export(model, tmp_path / "hf", "huggingface")
    again = Tokenizer.from_file(str(tmp_path / "hf/tokenizer.json"))
    assert [list(map(str.strip, again.encode(line).tokens)) for line in lines] == expected
