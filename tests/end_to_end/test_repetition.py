"""no_repeat_ngram_size and repetition_penalty, beside transformers."""

import json

import pytest
from conftest import run
from published import EN_DE, FAMILIES, SOURCES, Theirs, edit_json, our_translations, torch, write_random_model

LENGTH = 14
SETTINGS = [{"no_repeat_ngram_size": 1}, {"no_repeat_ngram_size": 2}, {"repetition_penalty": 1.7}]
SETTINGS += [{"no_repeat_ngram_size": 3, "repetition_penalty": 0.8}]


@pytest.fixture(scope="module", params=["m2m100", "t5"])
def models(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    theirs = write_random_model(request.param, folder)
    run("import", "--input_dir", theirs, "--output_dir", folder / "ours")
    return folder / "ours", Theirs(theirs, FAMILIES[request.param][1:])


def generate(theirs, line, **options):
    """The text and the beam's score, at a fixed length, where the two searches have the same rules."""
    start = [theirs.model.config.decoder_start_token_id, *theirs.ids("", 1)[:-1]]
    tokenizer = theirs.tokenizer
    never = [i for i in (tokenizer.pad_token_id, tokenizer.bos_token_id, tokenizer.unk_token_id) if i is not None]
    output = theirs.model.generate(
        torch.tensor([theirs.ids(line, 0)]), decoder_input_ids=torch.tensor([start]), suppress_tokens=never,
        min_new_tokens=LENGTH, max_new_tokens=LENGTH, forced_eos_token_id=None, output_scores=True,
        return_dict_in_generate=True, **options,
    )  # fmt: skip
    return output.sequences[0, len(start) :].tolist(), output.get("sequences_scores")


def ours(model, lines, **options):
    params = json.dumps(options | {"minimum_decoding_length": LENGTH, "length_penalty": 0})
    settings = [f"params={params}", "infer={with_scores: true, split_sentences: false}", *EN_DE]
    return [line.split(" ||| ") for line in our_translations(model, lines, *settings, longest=LENGTH)]


def letters(text):
    return "".join(text.replace("▁", " ").split())


@pytest.mark.parametrize("beam", [1, 3])
@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_the_search_is_that_of_transformers(models, settings, beam):
    model, theirs = models
    lines = SOURCES[:4]
    found = ours(model, lines, beam_width=beam, **settings)
    assert found != ours(model, lines, beam_width=beam)
    for line, (score, text) in zip(lines, found, strict=True):
        ids, scores = generate(theirs, line, num_beams=beam, **settings, **({"length_penalty": 0} if beam > 1 else {}))
        if beam > 1:
            assert float(score) == pytest.approx(scores.item(), abs=2e-3)
        if max(ids) < len(theirs.tokenizer):  # A spare row has no text there.
            assert letters(text) == letters("".join(theirs.tokenizer.convert_ids_to_tokens(ids)))


def test_a_published_models_settings_are_used_and_exported(tmp_path):
    settings = {"no_repeat_ngram_size": 1, "repetition_penalty": 1.2}
    folder = write_random_model("t5", tmp_path)
    run("import", "--input_dir", folder, "--output_dir", tmp_path / "plain")
    edit_json(folder / "generation_config.json", **settings)
    run("import", "--input_dir", folder, "--output_dir", tmp_path / "ours")
    assert ours(tmp_path / "ours", SOURCES) == ours(tmp_path / "plain", SOURCES, **settings)
    for kind in ("huggingface", "ctranslate2"):
        run("--model_dir", tmp_path / "ours", "export", "--format", kind, "--output_dir", tmp_path / kind)
    assert json.loads((tmp_path / "huggingface/generation_config.json").read_text()).items() >= settings.items()
    assert json.loads((tmp_path / "ctranslate2/translate.json").read_text())["decoding"].items() >= settings.items()
