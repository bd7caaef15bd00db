"""A model gets the tokens that it was trained on, and brings its own settings."""

import json
import shutil

import ctranslate2
import pytest
import sentencepiece
from conftest import lines_of
from toy import warnings_in

TWO_CORPORA = "data={train_features_file: [train.en, train.en], train_labels_file: [train.de, train.de]}"
TAGGED = [TWO_CORPORA, "data.train_features_prefix=[<2de>, <2nl>]"]


def score_in_ctranslate2(folder, source, target):
    return -sum(ctranslate2.Translator(str(folder)).score_batch([source], [target])[0].log_probs)


def pieces(folder, text):
    return sentencepiece.SentencePieceProcessor(str(folder / "sentencepiece.model")).encode(text, out_type=str)


def test_a_prefix_is_one_token_whether_it_is_set_or_typed(toy):
    toy.train(*TAGGED, "data.eval_features_prefix=<2de>")
    toy.run("--model_dir run export --output_dir exported")
    source, target = (pieces(toy / "exported", text) for text in ("sun moon", "sonne mond"))
    for tag in ("<2de>", "<2nl>"):
        expected = pytest.approx(score_in_ctranslate2(toy / "exported", [tag, *source], target), abs=1e-4)
        assert toy.score("run", "sun moon", "sonne mond", f"infer.features_prefix={tag}") == expected
        assert toy.score("run", f"{tag} sun moon", "sonne mond") == expected
    assert toy.score("run", "sun moon", "sonne mond") == toy.score("run", "<2de> sun moon", "sonne mond")


@pytest.mark.parametrize("sampling", ["null", "{alpha: 0.0}"])
def test_training_sees_one_token_more_for_a_prefix(toy, sampling):
    recipe = [
        "train={max_step: 1, batch_size: 400}",
        f"data.subwords.sampling={sampling}",
        "data.protected_tokens=__de__",
    ]
    toy.train(*recipe, "data.train_labels_prefix=__de__")
    with_prefix = toy.events("train")[0]["target_tokens"]
    shutil.rmtree(toy / "run")
    toy.train(*recipe)
    assert with_prefix == toy.events("train")[0]["target_tokens"] + 400


def test_a_prefix_of_plain_words_is_text(toy):
    toy.train("data.train_labels_prefix=sonne mond")
    assert toy.target_tokens("run", "stern", "infer.labels_prefix=sonne mond") == ["▁sonne", "▁mond", "▁stern", "</s>"]


def as_published(toy):
    """As OPUS-MT's models are: language tags that only the vocabulary has, and no checkpoint of ours."""
    toy.run("build_vocab --sentencepiece model_type=bpe --size 100 --save_vocab sp train.en train.de")
    toy.write("sp.vocab", [*lines_of(toy / "sp.vocab"), ">>deu<<", ">>nld<<"])
    toy.train("data={subwords: null, vocabulary: sp.vocab, tokenization: {mode: none, sp_model_path: sp.model}}")
    toy.run("--model_dir run export --output_dir published")
    shutil.rmtree(toy / "published/checkpoint")
    toy.run("import --input_dir published --output_dir imported")


def test_an_imported_models_tags_are_whole_and_need_no_new_vocabulary(toy):
    as_published(toy)
    source, target = (pieces(toy / "published", text) for text in ("sun moon", "sonne mond"))
    expected = pytest.approx(score_in_ctranslate2(toy / "published", [">>deu<<", *source], target), abs=1e-4)
    assert toy.score("imported", ">>deu<< sun moon", "sonne mond") == expected
    assert "one of: >>deu<<, >>nld<<" in toy.infer("imported", "sun").stderr

    tune = ["model_dir=tuned", "data.subwords=null"]
    assert "data.train_features_prefix" in toy.train(*tune, "model_dir=untagged", options="--checkpoint_path imported")
    toy.train(
        *tune,
        "data={train_features_prefix: '>>deu<<', eval_features_prefix: '>>deu<<'}",
        options="--checkpoint_path imported",
    )
    assert toy.score("tuned", "sun", "sonne") == toy.score("tuned", ">>deu<< sun", "sonne")


def test_a_missing_or_unknown_prefix_gets_a_warning(toy):
    assert "Set data.eval_features_prefix" in toy.train(*TAGGED, options="--with_eval")
    for text, prefix, expected in [
        ("<2de> sun\nsun", "null", "line 2 of the input has none"),
        ("sun", "<2fr>", "wasn't trained with. Its prefixes are: <2de>, <2nl>"),
        ("<2fr> sun", "<2de>", "starts with the prefix <2fr>"),
        ("<2nl> sun", "null", None),
        ("sun", "<2nl>", None),
    ]:
        found = [
            line
            for line in warnings_in(toy.infer("run", text, f"infer.features_prefix={prefix}").stderr)
            if "prefix" in line
        ]
        assert [expected in line for line in found] == ([True] if expected else []), found
    toy.train(TWO_CORPORA, "data.train_features_prefix=['', <bt>]", "model_dir=optional")
    assert "prefix" not in toy.infer("optional", "sun").stderr


def test_a_placeholder_that_is_unknown_or_untrained_gets_a_warning(toy):
    def add_to_corpus(token):
        for name in ("train.en", "train.de"):
            toy.write(name, [f"{line} {token}" for line in lines_of(toy / name)])

    add_to_corpus("｟a｠")
    toy.train("data.protected_tokens=[｟b｠, <b>]")
    log = toy.infer("run", "sun ｟a｠\n｟b｠ <b> ｟c｠").stderr
    assert "｟a｠" not in log
    for expected in (
        "｟b｠, which this model was never",
        "<b>, which this model was never",
        "｟c｠, which this model doesn't know",
    ):
        assert f"line 2 of the input has the placeholder {expected}" in log

    add_to_corpus("｟c｠")
    assert "lacks the protected token ｟c｠" in toy.train("train.max_step=5", status=2)
    toy.run("--config toy.yml update_vocab --output_dir more")
    assert "never trained" in toy.infer("more", "｟c｠").stderr
    toy.train("train.max_step=5", "model_dir=more")
    assert "placeholder" not in toy.infer("more", "｟c｠").stderr


def test_a_source_that_is_cut_keeps_its_end_token(toy):
    toy.train("data.source_sequence_controls={start: true, end: true}")
    assert toy.score("run", "sun " * 5000, "sonne") == toy.score("run", "sun " * 4094, "sonne")
    assert toy.score("run", "sun " * 4093 + "moon", "sonne") != toy.score("run", "sun " * 4094, "sonne")


def test_a_checkpoint_alone_gives_the_scores_of_its_run(toy):
    recipe = ["params={beam_width: 3, length_penalty: 2}", "eval={tokenize: char, lowercase: true}"]
    toy.train(
        *recipe,
        *TAGGED,
        "data.eval_features_prefix=<2nl>",
        "train={max_step: 30, save_checkpoints_steps: 20}",
        options="--with_eval",
    )
    toy.run("--model_dir run export --output_dir exported")
    scored = toy.events("eval")[-1]
    for model in ("--model_dir run", "--checkpoint_path exported"):
        found = json.loads(toy.run(f"{model} eval --features_file valid.en --labels_file valid.de").stdout)
        assert found | {"set": "validation"} == scored
    assert toy.infer("run", "sun", "infer.n_best=0").stdout.count("\n") == 3
    assert toy.infer("run", "sun", "infer.n_best=0", "params.beam_width=2").stdout.count("\n") == 2
    sampled = [
        toy.run(f"--model_dir run {seed} infer --features_file valid.en", "params.sampling_topk=0").stdout
        for seed in ("", "--seed 1234", "--seed 1")
    ]
    assert sampled[0] == sampled[1] != sampled[2]


def test_a_package_with_only_the_sources_subwords_translates_into_words(toy):
    toy.train("data.subwords.shared=false", "train.max_step=60")
    toy.run("--model_dir run export --output_dir exported")
    shutil.rmtree(toy / "exported/checkpoint")
    (toy / "exported/target.model").rename(toy / "target.spm")
    assert "--target_tokenizer" in toy.run("import --input_dir exported --output_dir one").stderr
    expected = toy.infer("run", "sun moon star").stdout
    assert " " in expected
    assert toy.infer("one", "sun moon star", "params.maximum_decoding_length=12").stdout == expected

    (toy / "exported/source.model").rename(toy / "source.spm")
    shutil.copy(toy / "target.spm", toy / "exported")
    assert not warnings_in(toy.run("import --input_dir exported --source_tokenizer source.spm --output_dir two").stderr)
    assert toy.target_tokens("two", "sonne mond") == ["▁sonne", "▁mond", "</s>"]
