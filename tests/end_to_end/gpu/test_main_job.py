"""The job that users run, on simulated GPUs, beside the same job on the CPU."""

import gzip
import re

import pytest
from conftest import events, run
from jobs import assert_same_training
from simulator import TOY, read_trace, simulate


def first_lines(source, count, copy):
    with gzip.open(source, "rt") as lines:
        copy.write_text("".join(next(lines) for _ in range(count)))
    return copy


def on_multi30k(shared_data, folder):
    files = {
        f"{use}_{side}_file": first_lines(
            shared_data / f"multi30k/{name}.{language}.gz", count, folder / f"{use}.{side}"
        )
        for use, name, count in [("train", "train", 1000), ("eval", "val", 8)]
        for side, language in [("features", "en"), ("labels", "de")]
    }
    return [*TOY, *(f"data.{key}={path}" for key, path in files.items())]


@pytest.mark.parametrize(("gpu", "precision", "mib"), [("4090", "bfloat16", 44), ("2060", "float16", 24)])
def test_it_searches_trains_replays_evaluates_resumes_and_translates(shared_data, tmp_path, gpu, precision, mib):
    recipe = [*on_multi30k(shared_data, tmp_path), "train={batch_size: 0, effective_batch_size: 1000}", "eval.steps=2"]
    cpu, ours = tmp_path / "cpu", tmp_path / "gpu"
    run("--device", "cpu", *recipe, "train.max_step=4", "--model_dir", cpu, "train", "--with_eval")

    recipe.append(f"train.memory_limit={mib}MiB")  # Only a part of the search's hardest update fits.
    train = ["--model_dir", ours, "--mixed_precision", "train", "--with_eval"]
    assert f"Precision:   {precision}" in simulate(gpu, *recipe, "train.max_step=2", *train).stderr
    assert events(ours, "autotune")[0]["bound"] == "memory"
    assert not events(ours, "oom")
    too_large = "train={max_step: 4, batch_size: 1000, memory_limit: 24MiB}"
    assert "Resuming" in simulate(gpu, *recipe, too_large, *train).stderr
    assert events(ours, "oom")[0]["step"] == 3
    assert_same_training(ours, cpu, tolerance=1e-3)
    for found, expected in zip(events(ours, "eval"), events(cpu, "eval"), strict=True):
        assert found["loss"] == pytest.approx(expected["loss"], rel=1e-3)
        assert found["bleu"] == pytest.approx(expected["bleu"], abs=0.5)

    infer = ["--config", ours / "config.yml", "--set", "train.precision=float32", "--model_dir", ours, "infer"]
    infer += ["--features_file", tmp_path / "eval.features"]
    translations = simulate(gpu, *infer).stdout
    assert translations.count("\n") == 8
    assert translations == run("--device", "cpu", *infer).stdout


@pytest.mark.parametrize("gpu", ["4090", "2060"])
def test_attention_dropout_only_changes_the_masks(tmp_path, gpu):
    recipe = [*TOY, "model.attention_dropout=0.1"]
    run("--device", "cpu", *recipe, "--model_dir", tmp_path / "cpu", "train")
    simulate(gpu, *recipe, "--model_dir", tmp_path / "gpu", "--mixed_precision", "train")
    assert_same_training(tmp_path / "gpu", tmp_path / "cpu", tolerance=5e-3)


def test_two_gpus_give_the_losses_of_one_and_each_process_keeps_to_its_own(tmp_path):
    simulate("4090", *TOY, "--model_dir", tmp_path / "one", "train")
    simulate(
        "4090", *TOY, "--model_dir", tmp_path / "two", "train", "--num_gpus", 2, count=2, trace=tmp_path / "%p.log"
    )
    assert_same_training(tmp_path / "two", tmp_path / "one")
    assert not any(event["differing"] for event in events(tmp_path / "two", "weights_check"))
    traces = [trace for trace in map(read_trace, tmp_path.glob("*.log")) if trace.contexts]
    assert sorted(trace.contexts for trace in traces) == [[0], [1]]
    assert all(update.count("nccl") == 2 for trace in traces for update in trace.ranges["update"])


def test_a_micro_batch_uploads_its_padding_once(tmp_path):
    recipe = [
        *TOY,
        "model={num_layers: 6, attention_dropout: 0.1}",
        "train={batch_size: 3000, effective_batch_size: 3000}",
    ]
    simulate(
        "2060", *recipe, "--model_dir", tmp_path, "--mixed_precision", "train", execute=0, trace=tmp_path / "trace"
    )
    micro_batches = read_trace(tmp_path / "trace").ranges["micro_batch"]
    assert len(micro_batches) == 3
    assert all(each.count("copy") < 30 and each.count("sync") == 0 for each in micro_batches)


def one_word_pairs(folder, count):
    (folder / "words").write_text("".join(f"{'abcde'[line % 5]}\n" for line in range(count)))
    return folder / "words"


def test_the_log_counts_the_micro_batches_that_the_cap_on_pairs_makes(tmp_path):
    words = one_word_pairs(tmp_path, 2000)
    (tmp_path / "vocabulary").write_text("<blank>\n<s>\n</s>\na\nb\nc\nd\ne\n")
    data = f"data={{subwords: null, train_features_file: {words}, train_labels_file: {words}}}"
    vocabularies = [f"data.{side}_vocabulary={tmp_path / 'vocabulary'}" for side in ("source", "target")]
    recipe = [*TOY, data, *vocabularies, "train={batch_size: 1200, effective_batch_size: 600, max_step: 1}"]
    log = simulate("4090", *recipe, "--model_dir", tmp_path / "run", "train", execute=0).stderr
    assert re.search(r"the next in (\d+) micro-batches", log)[1] == "3"
    assert events(tmp_path / "run", "train")[0]["micro_batches"] == 3


def test_evaluation_takes_more_pairs_than_a_grid_has_rows(tmp_path):
    run("--device", "cpu", *TOY, "--model_dir", tmp_path / "run", "train")
    words = one_word_pairs(tmp_path, 70000)
    settings = ["eval={batch_size: 70000, batch_type: examples, scorers: [], save_eval_predictions: false}"]
    files = ["--features_file", words, "--labels_file", words]
    assert (
        '"loss"' in simulate("4090", *TOY, *settings, "--model_dir", tmp_path / "run", "eval", *files, execute=0).stdout
    )


def test_the_demo_as_it_ships_takes_a_whole_update_at_once(tmp_path):
    simulate("4090", *TOY[:3], "train.max_step=1", "--model_dir", tmp_path, "train", execute=0)
    assert events(tmp_path, "autotune")[0]["bound"] == "effective_batch_size"
