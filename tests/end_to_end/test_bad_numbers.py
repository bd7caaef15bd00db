"""Numbers that went bad, and scores that mean nothing, are never silent."""

import json
import zlib

import numpy as np
import pytest
from conftest import weights_of
from safetensors.numpy import save_file
from toy import warnings_in


def change_weights(checkpoint, change):
    weights = weights_of(checkpoint)
    change(weights)
    save_file(weights, checkpoint / "model.safetensors")
    state = json.loads((checkpoint / "state.json").read_text())
    state["crc32"]["model.safetensors"] = zlib.crc32((checkpoint / "model.safetensors").read_bytes())
    del state["checksum"]
    (checkpoint / "state.json").write_text(json.dumps(state))


@pytest.mark.parametrize(
    ("name", "value"),
    [("decoder/output_layer/bias", np.nan), ("decoder/layer_norm/gamma", 3e38), ("encoder/layer_norm/gamma", 3e38)],
)
def test_no_command_answers_with_what_is_not_a_number(toy, name, value):
    toy.train()
    change_weights(toy / "run/ckpt-4", lambda weights: weights[name].fill(value))
    infer = "infer --features_file valid.en"
    commands = [(infer, "params.beam_width=1"), (infer, "params.beam_width=3"), (infer, "params.sampling_topk=0")]
    commands += [("score --features_file valid.en --predictions_file valid.de",), ("eval",)]
    for command, *settings in commands + ([("export --output_dir out",)] if np.isnan(value) else []):
        result = toy.run(f"--config toy.yml {command}", *settings, status=1)
        assert "diverged" in result.stderr
        assert not result.stdout


@pytest.mark.parametrize("options", ["--with_eval", "--with_eval --num_workers 2", ""])
def test_a_divergence_leaves_a_good_checkpoint_to_resume_from(toy, options):
    recipe = ["train={keep_checkpoint_max: 1, save_checkpoints_steps: 1, precision: float16}", "eval.steps=1"]
    toy.train(*recipe)
    log = toy.train(*recipe, "train.max_step=50", "params.learning_rate=1000", options=options, status=1)
    assert "The last good checkpoint is 'run/ckpt-4'" in log
    assert ("on the validation set" in log) == bool(options)
    assert "Resuming:    'run/ckpt-4'" in toy.train(*recipe, "train.max_step=6", options=options)


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ("{learning_rate: 2.0}", "too high"),
        ("{learning_rate: 1e-7}", "too low"),
        ("{learning_rate: 0.001, decay_type: NoamDecay, decay_params: {warmup_steps: 100}}", "too low"),
        ("{learning_rate: 0.5, decay_type: NoamDecay, decay_params: {warmup_steps: 100}}", None),
        ("{learning_rate: 0.0001}", None),
    ],
)
def test_a_rate_that_cannot_work_gets_a_warning(toy, params, expected):
    found = warnings_in(toy.train(f"params={params}"))
    assert [expected in line and "params.learning_rate" in line for line in found] == ([True] if expected else [])


def test_a_loss_far_above_guessing_gets_a_warning(toy):
    assert "guessing would give" in toy.train("params.learning_rate=2.0", "train.max_step=40")


@pytest.mark.parametrize("metric", ["bleu", "tags"])
def test_a_meaningless_score_decides_nothing(toy, metric):
    letters = str.maketrans("abcdefghijklmnopqrstuvwxyz", "日月火水木金土山川田人口目耳手足力男女子学生先年白黒", " ")
    for name in ("train.de", "valid.de"):
        (toy / name).write_text((toy / name).read_text().translate(letters))
    scoring = f"eval={{steps: 2, tokenize: 13a, scorers: {metric}, export_on_best: {metric}}}"
    log = toy.train(
        scoring, f"eval.early_stopping={{metric: {metric}, steps: 1}}", "train.max_step=10", options="--with_eval"
    )
    assert f"eval.early_stopping goes by loss, since {metric} means nothing" in log
    assert [event[metric] for event in toy.events("eval")] == [0 if metric == "bleu" else None] * 5
    assert (toy / "run/export/10").exists()


def test_bleu_by_characters_says_so_everywhere(toy):
    log = toy.train("eval.tokenize=char", options="--with_eval")
    table = toy.run("--config toy.yml eval --all_checkpoints").stdout  # The checkpoint brings the tokenizer.
    report = (toy / "run/report.html").read_text()
    for text, places in [(log, 2), (report, 3), (table, 1)]:
        assert text.count("BLEU") == text.count("BLEU by characters") >= places


def test_scores_are_log_probabilities_and_those_of_tokens_add_up(toy):
    toy.train("train.max_step=40")
    beam = "params={beam_width: 4, length_penalty: 2, maximum_decoding_length: 30}"
    sources = (toy / "train.en").read_text().strip()
    best = toy.infer("run", sources, beam, "infer.with_scores=true").stdout.splitlines()
    scores, translations = zip(*(line.split(" ||| ") for line in best), strict=True)
    assert tuple(toy.infer("run", sources, beam, "infer.n_best=4").stdout.splitlines()[::4]) == translations
    toy.write("out", translations)
    scored = toy.run(
        "--model_dir run score --features_file train.en --predictions_file out", "score.with_token_level=true"
    )
    whole = 0
    for score, translation, line in zip(scores, translations, scored.stdout.splitlines(), strict=True):
        total, tokens, losses = line.split(" ||| ")
        assert "".join(tokens.split()).replace("▁", " ").strip() == f"{translation}</s>"
        assert len(tokens.split()) == len(losses.split())
        assert sum(map(float, losses.split())) == pytest.approx(float(total), abs=1e-4)
        if len(tokens.split()) <= 30:  # One that was cut has no end token.
            assert float(score) == pytest.approx(-float(total), abs=1e-3)
            whole += 1
    assert whole > 100
