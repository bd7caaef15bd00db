"""What an OpenNMT-tf user types."""

import collections
import json
import shutil

import numpy as np
import pytest
import sentencepiece
from conftest import REPO, SMALL_DEMO, events, lines_of, run, weights_of
from sacrebleu.metrics import BLEU

FLAGS = [
    "--device",
    "cpu",
    "--model_type",
    "TransformerTiny",
    "--auto_config",
    "--gpu_allow_growth",
    "--mixed_precision",
]
FILES = """
model_dir: run
data:
  train_features_file: train.src
  train_labels_file: train.tgt
  eval_features_file: valid.src
  eval_labels_file: valid.tgt
"""
QUICK = ["--set", "train.effective_batch_size=1000", "params.maximum_decoding_length=20"]


def train(folder, settings, data_dir=REPO / "data"):
    (folder / "config.yml").write_text(FILES + settings)
    options = [*FLAGS, "--config", folder / "config.yml", "--data_dir", data_dir, "--run_dir", folder, *QUICK]
    return options, run(*options, "train", "--with_eval").stderr


@pytest.fixture(scope="module")
def pieces(tmp_path_factory):
    """The name before .model and .vocab."""
    prefix = tmp_path_factory.mktemp("pieces") / "sp"
    run(
        "build_vocab",
        "--sentencepiece",
        "character_coverage=1",
        "--size",
        200,
        "--size_multiple",
        8,
        "--save_vocab",
        prefix,
        "data/train.src",
        "data/train.tgt",
    )
    return prefix


def test_build_vocab_orders_by_frequency(tmp_path):
    run(
        "build_vocab",
        "--size",
        50,
        "--size_multiple",
        8,
        "--save_vocab",
        tmp_path / "v",
        "data/train.src",
        "data/valid.src",
    )
    counts = collections.Counter(
        " ".join(lines_of(REPO / "data/train.src") + lines_of(REPO / "data/valid.src")).split()
    )
    fillers = [f"averyunlikelytoken{i}" for i in range(5)]
    assert lines_of(tmp_path / "v") == ["<blank>", "<s>", "</s>", *dict(counts.most_common(47)), *fillers]
    run(
        "build_vocab",
        "data/valid.src",
        "data/train.src",
        "--min_frequency",
        100,
        "--without_sequence_tokens",
        "--save_vocab",
        tmp_path / "v",
    )
    assert set(lines_of(tmp_path / "v")) == {"<blank>", *(word for word, count in counts.items() if count >= 100)}


def test_build_vocab_learns_converts_and_applies_sentencepiece(pieces, tmp_path):
    model = sentencepiece.SentencePieceProcessor(f"{pieces}.model")
    names = model.id_to_piece(list(range(len(model))))
    assert len(names) == 207
    assert lines_of(f"{pieces}.vocab") == ["<blank>", "<s>", "</s>", *names[3:]]
    (tmp_path / "scored").write_text("".join(f"{name}\t-1\n" for name in names))
    run(
        "build_vocab",
        "--from_vocab",
        tmp_path / "scored",
        "--from_format",
        "sentencepiece",
        "--save_vocab",
        tmp_path / "v",
    )
    assert lines_of(tmp_path / "v") == lines_of(f"{pieces}.vocab")
    tokenizer = json.dumps({"type": "SentencePieceTokenizer", "params": {"model": f"{pieces}.model"}})
    run("build_vocab", "--tokenizer_config", tokenizer, "--save_vocab", tmp_path / "v", "data/valid.tgt")
    assert set(lines_of(tmp_path / "v")[3:]) == set().union(
        *model.encode(lines_of(REPO / "data/valid.tgt"), out_type=str)
    )


def test_a_config_with_foreign_keys_runs(tmp_path):
    run("build_vocab", "--save_vocab", tmp_path / "v", "data/train.src", "data/train.tgt")
    keys = {
        "save_checkpoint_steps": 2,
        "train_steps": 6,
        "valid_steps": 4,
        "warmup_steps": 50,
        "report_every": 3,
        "seed": 7,
    }
    _, log = train(
        tmp_path,
        f"  source_vocabulary: {tmp_path}/v\n  target_vocabulary: {tmp_path}/v\n"
        f"train: {keys}\neval: {{external_evaluators: chrF}}",
    )
    assert all(f"warning: train.{key} is read as" in log for key in keys if key != "seed")
    model_dir = tmp_path / "run"
    assert [event["step"] for event in events(model_dir, "train")] == [3, 6]
    assert events(model_dir, "train")[0]["learning_rate"] == pytest.approx(2 * 64**-0.5 * 3 * 50**-1.5)
    assert [event["step"] for event in events(model_dir, "eval") if "chrf" in event] == [4, 6]
    assert json.loads((model_dir / "ckpt-2/state.json").read_text())["training"]["seed"] == 7
    saved = [weights_of(model_dir / f"ckpt-{step}") for step in (2, 4, 6)]
    for name, average in weights_of(model_dir / "avg/ckpt-6").items():
        np.testing.assert_allclose(average, np.mean([each[name] for each in saved], axis=0), atol=1e-6)


def test_a_tokenization_config_equals_tokenizing_beforehand(pieces, tmp_path):
    model = sentencepiece.SentencePieceProcessor(f"{pieces}.model")
    live, before = tmp_path / "live", tmp_path / "before"
    for folder in (live, before):
        folder.mkdir()
    for name in ("train.src", "train.tgt", "valid.src", "valid.tgt"):
        (before / name).write_text(
            "".join(" ".join(line) + "\n" for line in model.encode(lines_of(REPO / "data" / name), out_type=str))
        )
    tokens = lines_of(f"{pieces}.vocab")
    (tmp_path / "v").write_text("\n".join(tokens[:3] + tokens[:2:-1]))
    vocabularies = f"  source_vocabulary: {pieces}.vocab\n  target_vocabulary: {tmp_path}/v\n"
    tokenizers = f"""  source_tokenization: {{type: SentencePieceTokenizer, params: {{model: {pieces}.model}}}}
  target_tokenization: {{type: OpenNMTTokenizer, params: {{mode: none, sp_model_path: {pieces}.model}}}}
"""
    steps = "train: {max_step: 60, warmup_steps: 200}\neval: {scorers: [bleu, chrf]}"
    options, _ = train(live, vocabularies + tokenizers + steps)
    assert "joined into words" in train(before, vocabularies + steps, before)[1]
    assert events(live / "run", "eval") == events(before / "run", "eval")
    assert json.loads(run(*options, "eval").stdout) == events(live / "run", "eval")[0]
    run(*options, "export", "--output_dir", tmp_path / "out")
    assert {"sentencepiece.model", "target_vocabulary.json"} <= {path.name for path in (tmp_path / "out").iterdir()}


def test_training_from_a_checkpoint_starts_afresh_and_then_resumes(trained, tmp_path):
    def go(steps, model_dir=tmp_path / "tuned", start=trained, status=0):
        options = [f"train={{max_step: {steps}, save_summary_steps: 1}}", "params.decay_params.decay_fraction=0.01"]
        return run(
            *SMALL_DEMO,
            *options,
            "--model_dir",
            model_dir,
            "--checkpoint_path",
            start,
            "train",
            "--with_eval",
            status=status,
        )

    go(2)
    assert events(tmp_path / "tuned", "eval")[0] == events(trained, "eval")[0] | {"step": 0}
    assert events(tmp_path / "tuned", "train")[0]["learning_rate"] == pytest.approx(0.01 / 30)
    assert "Resuming" in go(4).stderr
    assert [event["step"] for event in events(tmp_path / "tuned", "eval")] == [0, 2, 4]
    go(4, tmp_path / "unbroken")
    assert len({(tmp_path / name / "ckpt-4/model.safetensors").read_bytes() for name in ("tuned", "unbroken")}) == 1
    assert "didn't start from" in go(9, start=tmp_path / "unbroken", status=2).stderr


def test_continuing_from_a_checkpoint_equals_resuming(trained, tmp_path):
    shutil.copytree(trained, tmp_path / "resumed")
    options = [*SMALL_DEMO, "train.max_step=153", "train"]
    run(*options, "--model_dir", tmp_path / "resumed")
    run(*options, "--model_dir", tmp_path / "continued", "--checkpoint_path", trained, "--continue_from_checkpoint")
    assert (
        len({(tmp_path / name / "ckpt-153/model.safetensors").read_bytes() for name in ("resumed", "continued")}) == 1
    )


def test_the_table_of_checkpoints_has_their_average_and_marks_the_best(tmp_path):
    options = [
        *SMALL_DEMO,
        "train={max_step: 30, save_checkpoints_steps: 10}",
        "eval.scorers=[]",
        "--model_dir",
        tmp_path,
    ]
    run(*options, "train")
    run(*options, "average_checkpoints", "--output_dir", tmp_path / "mean")
    losses = [
        json.loads(run(*options, "--checkpoint_path", tmp_path / name, "eval").stdout)["loss"]
        for name in ("ckpt-10", "ckpt-20", "ckpt-30", "mean")
    ]
    rows = run(*options, "eval", "--all_checkpoints").stdout.splitlines()[1:]
    for row, loss in zip(rows, losses, strict=True):
        assert f"{loss:.4f}" in row
        assert ("best" in row) == (loss == min(losses))
    assert "Choose another folder" in run(*options, "average_checkpoints", "--output_dir", tmp_path, status=2).stderr
    assert "holds only weights" in run(*SMALL_DEMO, "--model_dir", tmp_path / "mean", "train", status=2).stderr


def test_eval_takes_several_references_and_keeps_the_runs_predictions(trained, tmp_path):
    shutil.copytree(trained, tmp_path / "run")
    references = [lines_of(REPO / "data/test.tgt"), [line.lower() for line in lines_of(REPO / "data/test.tgt")]]
    (tmp_path / "lower").write_text("\n".join(references[1]))
    files = ["--features_file", "data/test.src", "--labels_file", "data/test.tgt", tmp_path / "lower"]
    event = json.loads(run(*SMALL_DEMO, "--model_dir", tmp_path / "run", "eval", *files).stdout)
    assert event["set"] == "test.src"
    assert event["bleu"] == pytest.approx(
        BLEU().corpus_score(lines_of(tmp_path / "run/eval/predictions.test.src.150"), references).score
    )
    assert lines_of(tmp_path / "run/eval/predictions.txt.150") == lines_of(trained / "eval/predictions.txt.150")


@pytest.mark.parametrize("topk", [0, 5])
def test_samples_depend_on_the_seed_and_not_on_the_batches(trained, topk):
    def sample(seed, batch_size):
        settings = [f"params={{sampling_topk: {topk}, maximum_decoding_length: 30}}", f"infer.batch_size={batch_size}"]
        return run(
            "--model_dir", trained, "--set", *settings, "--seed", seed, "infer", "--features_file", "data/test.src"
        ).stdout

    assert sample(1, 64) == sample(1, 7) != sample(2, 64)


def test_score_keeps_blank_lines_and_refuses_unequal_files(trained, tmp_path):
    (tmp_path / "a").write_text("the dog\n\nthe cat\n")
    (tmp_path / "b").write_text("\nx\ny\n")
    command = ["--model_dir", trained, "score", "--features_file", tmp_path / "a", "--output_file", tmp_path / "out"]
    run(*command, "--predictions_file", tmp_path / "b")
    assert "200" in run(*command, "--predictions_file", "data/valid.tgt", status=2).stderr
    assert [line.split(" ||| ")[1] for line in lines_of(tmp_path / "out")] == ["", "x", "y"]
