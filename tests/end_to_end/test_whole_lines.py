"""No character and no sentence of a line is lost, here and in the exported script."""

import importlib.util
import json
import re

import pytest
from conftest import lines_of
from test_real_text import by_script
from toy import WORDS, Toy, sentence_pairs, warnings_in

LIKE_A_PUBLISHED_MODEL = "data.subwords={vocab_size: 120, byte_fallback: false, normalization_rule_name: nmt_nfkc}"
QUICK = [
    "train={max_step: 700, batch_size: 48}",
    "model={dropout: 0, attention_dropout: 0, ffn_dropout: 0, num_heads: 4}",
    "params={learning_rate: 0.01, decay_type: WarmupHoldDecay, decay_params: {warmup_steps: 50}}",
]
# Each line with a | at every end of a sentence that has a space after it.
SPLITS = {
    "en": [
        "Dr. J. K. Smith met Sen. Flake at 5 p.m. Friday.|She lives in the U.S.|He doesn't.",
        '"Is it open?" asked the boy.|"Is it?" Tom asked.|"No."|He left... Tom stayed.',
        "1. See Fig. 3, Sheet1!A1 and page?Id=3.|It was 2 to 1.|(Really.)|2019 was hot.",
        "One <b>a day.</b>|<i>Two</i> days.|A <b>big dog. Cat</b> den.|%s left.",
    ],
    "de": ["Er öffnet am 9. April, z. B. Birnen bzw. Äpfel.|„Ja.“|Er wurde 3.|Dann ging er."],
}


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """It copies numbers, a name, and has learnt to write <unk> for the Ö that it lacks."""
    toy = Toy(tmp_path_factory.mktemp("published"))
    extras = [("", "")] * 3 + [(word, word) for word in ("103", "Nandu", "it's", "731")] + [("oil", "Xl")]
    pairs = [
        (f"{extras[i % 8][0]} {source}".strip(), f"{extras[i % 8][1]} {target}".strip())
        for i, (source, target) in enumerate(sentence_pairs(3000, 1))
    ]
    for name, unknown in [("subwords", ""), ("run", "Ö")]:
        for side, language in enumerate(["en", "de"]):
            toy.write(f"train.{language}", [pair[side].replace("X", unknown) for pair in pairs])
        if name == "subwords":
            toy.train(LIKE_A_PUBLISHED_MODEL, "model_dir=subwords")
    (toy / "toy.yml").write_text(
        (toy / "toy.yml").read_text().replace("vocab_size: 400", "model: subwords/sentencepiece.model")
    )
    toy.train(*QUICK)
    toy.run("--model_dir run export --output_dir exported")
    return toy


def test_characters_that_the_model_lacks_come_through(published):
    lines = [f"{word} sun moon star" for word in ("10³", "Ñandú", "梨", "it’s")]
    expected = [f"{word} sonne mond stern" for word in ("10³", "Ñandú", "梨", "it's")]
    result = published.infer("run", "\n".join(lines))
    assert result.stdout.splitlines() == expected
    assert not warnings_in(result.stderr)
    assert by_script(published / "exported", lines) == expected


@pytest.mark.parametrize("decoding", ["{}", "{beam_width: 4}", "{sampling_topk: 0}"])
def test_no_translation_shows_the_unknown_token(published, decoding):
    assert published.score("run", "oil sun moon star", "Öl sonne mond stern") < 1, "it would write one"
    lines = ["oil sun moon star", "oil rain 🍐 wind snow"]
    for translations in (
        published.infer("run", "\n".join(lines), f"params={decoding}").stdout.splitlines(),
        by_script(published / "exported", lines),
    ):
        assert not re.search("⁇|<unk>", "".join(translations))
        assert translations[1].count("🍐") == 1


def test_a_line_whose_characters_could_not_be_placed_is_named(published):
    log = published.infer("run", "sun moon star\nsun moon stár").stderr
    assert re.search("characters that this model doesn't know .* line 2\\.", log)


def test_adapting_teaches_what_the_targets_have_and_training_alone_says_that_it_cannot(published):
    pairs = [(f"oil {source}", f"Öl {target}…") for source, target in sentence_pairs(400, 3)]
    for side, language in enumerate(["en", "de"]):
        published.write(f"client.{language}", [pair[side] for pair in pairs])
    files = ["data.train_features_file=client.en", "data.train_labels_file=client.de", "model_dir=plain"]
    assert "can't write 2 characters" in published.train(*files, "model.num_heads=4", options="--checkpoint_path run")
    published.run("init client.en client.de --checkpoint_path run --memory 8GiB --output_dir client")
    settings = ["train={max_step: 60, max_epochs: null, batch_size: 1024}", "params.learning_rate=0.003"]
    log = published.run("--config client/config.yml --checkpoint_path client/start train", *settings).stderr
    assert "can't write" not in log
    translations = published.infer("client/run", "\n".join(lines_of(published / "client/test.en"))).stdout.splitlines()
    assert all(re.fullmatch("Öl [a-z ]+…", line) for line in translations)


def test_an_overlong_line_is_translated_in_parts_rather_than_cut(published):
    clauses = ["sun moon star rain"] * 1300
    result = published.infer("run", "sun moon star\n" + " ".join(clauses), "params.maximum_decoding_length=3")
    assert len(result.stdout.splitlines()[1].split()) == 3 * 64, "5,200 tokens are halved six times, to under 160"
    assert re.search("translated in parts.*: line 2\\.", result.stderr)


def test_the_branches_of_a_plural_message_are_translated_and_its_keywords_are_not(published):
    line = "{n, plural, =0 {sun moon star} other {rain wind snow}} tree hill sun"
    expected = "{n, plural, =0 {sonne mond stern} other {regen luft schnee}} baum berg sonne"
    assert published.infer("run", line).stdout.splitlines() == [expected]
    assert by_script(published / "exported", [line]) == [expected]


def test_block_tags_divide_sentences_also_for_a_model_without_placeholders(published):
    line = "<ul><li>sun moon star</li> <li>rain wind snow</li></ul>"
    expected = [re.sub("[a-z]{3,}", lambda word: WORDS[word[0]], line)]
    assert published.infer("run", line, "infer.split_sentences=true").stdout.splitlines() == expected
    published.run("--model_dir run export --output_dir splitting", "infer.split_sentences=true")
    assert by_script(published / "splitting", [line]) == expected


@pytest.mark.parametrize("language", SPLITS)
def test_the_exported_script_ends_sentences_where_a_reader_does(toy, language):
    toy.train(f"data.source_language={language}", "data.placeholders=[markup, printf]")
    toy.run("--model_dir run export --output_dir exported")
    specification = importlib.util.spec_from_file_location("script", toy / "exported/translate.py")
    script = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(script)
    splitter = script.Splitter(json.loads((toy / "exported/translate.json").read_text())["splitting"], [])
    for marked in SPLITS[language]:
        assert splitter.split(marked.replace("|", " "), True)[1::2] == marked.split("|")
