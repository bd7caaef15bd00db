"""Ensembles, top-p sampling, alignments and what uses them, and the choice of the length penalty."""

import json
import math
from collections import Counter

import pytest
import torch
import transformers
from conftest import lines_of
from toy import WORDS, Toy, sentence_pairs

SHAPE = "model={num_layers: 2, dropout: 0, attention_dropout: 0, ffn_dropout: 0}"


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    """Models of whole words, in `run`, `weak` and `other`. "hill" and "berg" are unknown to them."""
    toy = Toy(tmp_path_factory.mktemp("words"))
    toy.write("vocabulary", ["<blank>", "<s>", "</s>", *list(WORDS)[:-1], *list(WORDS.values())[:-1]])
    data = "data={subwords: null, vocabulary: vocabulary}"
    schedule = "params={learning_rate: 0.01, decay_type: WarmupHoldDecay, decay_params: {warmup_steps: 30}}"
    toy.train(data, SHAPE, schedule, "train={max_step: 500, batch_size: 32}")
    toy.train(data, "model_dir=weak", "train.max_step=30")
    toy.train(data, "model_dir=other", "train.max_step=60", "model.num_units=16")
    return toy


def token_probabilities(toy, models, pairs):
    toy.write("pairs.tsv", ["\t".join(pair) for pair in pairs])
    command = f"score --checkpoint_path {models} --features_file pairs.tsv --predictions_file pairs.tsv"
    lines = toy.run(command, "score.with_token_level=true").stdout.splitlines()
    return [[math.exp(-float(loss)) for loss in line.split(" ||| ")[2].split()] for line in lines]


def infer(toy, models, lines, *settings):
    command = f"--checkpoint_path {models} infer --features_file -"
    return toy.run(command, *settings, input="\n".join(lines)).stdout.splitlines()


def test_an_ensemble_of_a_model_with_itself_gives_its_output(words):
    sources = lines_of(words / "train.en")[:100]
    assert infer(words, "weak weak", sources, "params.beam_width=3") == infer(
        words, "weak", sources, "params.beam_width=3"
    )


def test_an_ensemble_averages_the_probabilities_in_score_infer_and_eval(words):
    sources = lines_of(words / "valid.en")
    found = [line.split(" ||| ") for line in infer(words, "weak other", sources, "infer.with_scores=true")]
    pairs = [(source, text) for source, (_, text) in zip(sources, found, strict=True)]
    first, second, both = (token_probabilities(words, models, pairs) for models in ("weak", "other", "weak other"))
    for (score, _), ours, theirs, mean in zip(found, first, second, both, strict=True):
        assert mean == pytest.approx([(a + b) / 2 for a, b in zip(ours, theirs, strict=True)], rel=1e-4)
        assert float(score) == pytest.approx(sum(map(math.log, mean[:12])), abs=1e-3)  # A longer one has no end.
    scores = json.loads(words.run("eval --checkpoint_path weak other --features_file pairs.tsv").stdout)
    assert scores["bleu"] == pytest.approx(100)
    assert scores["loss"] == pytest.approx(-sum(math.log(p) for line in both for p in line) / sum(map(len, both)), 1e-4)


def test_models_with_other_tokens_are_no_ensemble(words):
    words.train("model_dir=subwords")
    assert (
        "different tokens"
        in words.run("infer --checkpoint_path run subwords --features_file valid.en", status=2).stderr
    )


@pytest.mark.parametrize(("share", "most", "temperature"), [(0.6, 0, 1), (0.8, 4, 2)])
def test_top_p_draws_from_the_nucleus_in_proportion(words, share, most, temperature):
    tokens = [*lines_of(words / "vocabulary")[3:], "<unk>", ""]
    first = [line[0] for line in token_probabilities(words, "weak", [("sun moon star", token) for token in tokens])]
    ranked = sorted(zip((p ** (1 / temperature) for p in first), tokens, strict=True), reverse=True)[: most or None]
    nucleus = {}
    for weight, token in ranked:
        if sum(nucleus.values()) < share * sum(each for each, _ in ranked):
            nucleus[token] = weight
    assert 1 < len(nucleus) < len(ranked)
    settings = f"params={{sampling_topp: {share}, sampling_temperature: {temperature}, maximum_decoding_length: 1}}"
    lines = infer(
        words,
        "weak",
        ["sun moon star"] * 3000,
        settings,
        "infer.with_scores=true",
        *[f"params.sampling_topk={most}"] * (most > 0),
    )
    drawn = Counter(line.split(" ||| ")[1] for line in lines)
    assert {token: count / 3000 for token, count in drawn.items()} == pytest.approx(
        {token: weight / sum(nucleus.values()) for token, weight in nucleus.items()}, abs=0.03
    )
    score, token = lines[0].split(" ||| ")
    assert float(score) == pytest.approx(math.log(first[tokens.index(token)]), abs=1e-4)


def soft(field):
    return [[float(number) for number in row.split()] for row in field.split(" ; ")]


def test_alignments_are_the_attention_that_transformers_reports(toy):
    toy.train(
        SHAPE,
        "model={share_embeddings: all, output_layer_bias: false}",
        "data.source_sequence_controls={end: true}",
        "train.max_step=40",
    )
    toy.run("--model_dir run export --format huggingface --output_dir exported")
    tokenizer = transformers.AutoTokenizer.from_pretrained(toy / "exported")
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(toy / "exported", attn_implementation="eager")
    sources = lines_of(toy / "valid.en")
    found = [line.split(" ||| ") for line in infer(toy, "run", sources, "infer.with_alignments=soft")]
    toy.write("found.de", [text for text, _ in found])
    scored = toy.run(
        "--model_dir run score --features_file valid.en --predictions_file found.de", "score.with_alignments=hard"
    )
    for source, (text, field), line in zip(sources, found, scored.stdout.splitlines(), strict=True):
        output = model(**tokenizer(source, text_target=text, return_tensors="pt"), output_attentions=True)
        expected = output.cross_attentions[-2][0].mean(0)[:-1, :-1]
        assert torch.allclose(torch.tensor(soft(field)), expected, atol=1e-4)
        assert line.split(" ||| ")[2] == " ".join(f"{j}-{i}" for i, j in enumerate(expected.argmax(1).tolist()))


def test_an_unknown_word_is_copied_from_the_source(words):
    lines = ["sun Zürich moon star", "rain wind snow Oslo"]
    assert infer(words, "run", lines) == ["sonne <unk> mond stern", "regen luft schnee <unk>"]
    assert infer(words, "run", lines, "params.replace_unknown_target=true") == [
        "sonne Zürich mond stern",
        "regen luft schnee Oslo",
    ]


def test_the_alignment_of_a_paragraph_counts_over_its_sentences(words):
    settings = "infer={with_alignments: hard, split_sentences: true}"
    first, second, both = infer(
        words, "run", ["sun moon star rain!", "Snow tree sun", "sun moon star rain! Snow tree sun"], settings
    )
    pairs = [
        [tuple(map(int, pair.split("-"))) for pair in line.split(" ||| ")[1].split()] for line in (first, second, both)
    ]
    assert pairs[2] == pairs[0] + [(j + 4, i + len(pairs[0])) for j, i in pairs[1]]


def test_a_coverage_penalty_prefers_translations_that_read_the_whole_source(words):
    sources = [source for source, _ in sentence_pairs(60, 9)]
    plain, covering = (
        sum(
            len(line.split())
            for line in infer(words, "weak", sources, f"params={{beam_width: 8, coverage_penalty: {weight}}}")
        )
        for weight in (0, 5)
    )
    assert covering > 1.1 * plain


def test_the_length_penalty_is_chosen_at_the_end_and_stored(toy):
    toy.write("valid.de", [f"{line} {line}" for line in lines_of(toy / "valid.de")])
    settings = ["params={beam_width: 4, length_penalty: auto}", "train.max_step=40", "eval.scorers=chrf"]
    toy.train(*settings, options="--with_eval")
    evaluate = "--config toy.yml eval"
    scores = {
        penalty: json.loads(toy.run(evaluate, *settings, f"params.length_penalty={penalty}").stdout)["chrf"]
        for penalty in (0.5, 1, 1.5, 2, 3, "auto")
    }
    chosen = json.loads((toy / "run/ckpt-40/usage.json").read_text())["length_penalty"]
    assert scores[chosen] == max(scores.values()) == scores["auto"] == toy.events("eval")[-1]["chrf"] > scores[1]
