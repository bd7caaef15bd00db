"""Exports in the real CTranslate2."""

import numpy as np
import pytest
from conftest import SMALL_DEMO, events, run, weights_of
from deployed import GREEDY, REFERENCES, SOURCES, Deployed, export, share_equal, translate


@pytest.mark.parametrize(
    "settings",
    [
        ["model={share_embeddings: all, num_layers: [2, 1]}", "train.moving_average_decay=0.9"],
        ["model={share_embeddings: none, pre_norm: false, num_layers: 2}", "data.subwords.shared=false"],
        ["model={share_embeddings: target, maximum_relative_position: 3, ffn_activation: gelu}"],
        ["model={share_embeddings: source_target_input, ffn_activation: swish}",
         "data.source_sequence_controls={start: true, end: true}"],
        ["model={share_embeddings: auto, pre_norm: false, output_layer_bias: false, maximum_relative_position: 20}"],
        ["model={norm: rms, ffn_gated: true, ffn_activation: swish, positions: rotary, head_dim: 24, num_layers: 2}"],
        ["model={norm: rms, norm_epsilon: 0.01, ffn_gated: true, ffn_activation: gelu_tanh, num_layers: 2}",
         "model={positions: buckets, position_buckets: 8, bucket_max_distance: 12, head_dim: 8, mha_bias: false}",
         "model={ffn_bias: false, scale_attention_scores: false, scale_embeddings: false, share_embeddings: none}"],
        ["model={num_units: [48, 64], num_heads: [4, 2], ffn_inner_dim: [96, 40], pre_norm: [false, true]}",
         "model={norm: [rms, layer], ffn_gated: [true, false], ffn_activation: [relu, gelu], share_embeddings: auto}",
         "model={positions: [rotary, sinusoids], rotary_interleave: true, rotary_base: 100}"],
    ],
)  # fmt: skip
def test_ctranslate2_gives_the_same_output_and_scores(tmp_path, settings):
    run(*SMALL_DEMO, *settings, "train.max_step=100", "--model_dir", tmp_path, "train")
    export(tmp_path, tmp_path / "out")
    deployed = Deployed(tmp_path / "out")
    ours = translate(tmp_path)
    assert len(set(ours)) > 10
    assert share_equal(ours, deployed.translate(SOURCES)) >= 0.99
    run("import", "--input_dir", tmp_path / "out", "--output_dir", tmp_path / "back")
    assert translate(tmp_path / "back") == ours
    assert weights_of(tmp_path / "back/ckpt-0").keys() == weights_of(tmp_path / "ckpt-100").keys()
    scored = run(
        "--model_dir",
        tmp_path,
        *GREEDY,
        "score",
        "--features_file",
        "data/valid.src",
        "--predictions_file",
        "data/valid.tgt",
    )
    for line, reference, theirs in zip(
        scored.stdout.splitlines(), REFERENCES, deployed.losses(SOURCES, REFERENCES), strict=True
    ):
        total, text, tokens = line.split(" ||| ")
        assert text.split() == [*deployed.target.encode(reference, out_type=str), "</s>"]
        assert float(total) == pytest.approx(sum(theirs), abs=1e-2)
        assert list(map(float, tokens.split())) == pytest.approx(theirs, abs=1e-4)


@pytest.mark.parametrize(
    ("kind", "most_size", "compute_type", "tolerance"),
    [("float16", 0.55, "float32", 0.002), ("int8", 0.35, "int8", 0.002), ("int8_float16", 0.33, "int8", 0.03)],
)
def test_smaller_types_equal_ctranslate2s_own_conversion(trained, tmp_path, kind, most_size, compute_type, tolerance):
    export(trained, tmp_path / "wide")
    export(trained, tmp_path / "narrow", f"ctranslate2_{kind}")
    wide, narrow = (
        np.concatenate(Deployed(tmp_path / name, compute_type).losses(SOURCES, REFERENCES))
        for name in ("wide", "narrow")
    )
    assert np.abs(wide - narrow).mean() < tolerance
    assert (tmp_path / "narrow/model.bin").stat().st_size < most_size * (tmp_path / "wide/model.bin").stat().st_size


@pytest.mark.parametrize("kind", ["checkpoint", "ctranslate2_int8"])
def test_an_export_is_a_checkpoint_too(trained, tmp_path, kind):
    export(trained, tmp_path, kind)
    assert translate(tmp_path) == translate(trained)
    assert not list(tmp_path.rglob("optimizer*"))


def test_an_export_replaces_only_an_export(trained, tmp_path):
    export(trained, tmp_path, "checkpoint")
    export(trained, tmp_path)
    assert not (tmp_path / "state.json").exists()
    (tmp_path / "checkpoint/notes.txt").write_text("mine")
    assert "notes.txt" in export(trained, tmp_path, status=2).stderr
    assert "not part of an earlier export" in export(trained, trained, status=2).stderr


@pytest.mark.parametrize("name", ["README.md", "translate.py", "config.json"])
def test_an_export_does_not_replace_a_file_that_was_edited(trained, tmp_path, name):
    export(trained, tmp_path)
    edited = (tmp_path / name).read_text() + "\n"
    (tmp_path / name).write_text(edited)
    assert f"{name}' has been edited" in export(trained, tmp_path, status=2).stderr
    assert (tmp_path / name).read_text() == edited
    (tmp_path / name).unlink()
    export(trained, tmp_path)
    assert (tmp_path / name).read_text() == edited[:-1]


def test_the_best_models_are_exported_as_training_goes(tmp_path):
    options = [
        *SMALL_DEMO,
        "train.max_step=40",
        "eval={steps: 10, scorers: [], export_on_best: loss, max_exports_to_keep: 2}",
    ]
    run(*options, "--model_dir", tmp_path, "train", "--with_eval")
    losses = [event["loss"] for event in events(tmp_path, "eval")]
    assert losses == sorted(losses, reverse=True)
    assert sorted(path.name for path in (tmp_path / "export").iterdir()) == ["30", "40"]
    (tmp_path / "export/40").rename(tmp_path / "export/40/../moved")
    run(*options, "--model_dir", tmp_path, "train", "--with_eval")
    assert share_equal(translate(tmp_path), Deployed(tmp_path / "export/40").translate(SOURCES)) >= 0.99


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("data.subwords.source.byte_fallback=false", "lacks the target's byte pieces"),
        ("data.source_language=en", "data.target_language"),
    ],
)
def test_an_impossible_export_is_refused_before_step_1(tmp_path, setting, reason):
    settings = [setting, "model.share_embeddings=none", "eval={export_on_best: bleu, export_format: argos}"]
    assert reason in run(*SMALL_DEMO, *settings, "--model_dir", tmp_path, "train", "--with_eval", status=2).stderr
    assert not (tmp_path / "metrics.jsonl").exists()
