"""The job that users run, on simulated GPUs, beside the same job on the CPU."""

import gzip

import pytest
from conftest import REPO, events, run
from jobs import assert_same_training
from simulator import TOY, read_trace, simulate


def first_lines(source, count, copy, opener=gzip.open):
    with opener(source, "rt") as lines:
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


@pytest.mark.parametrize(("gpu", "precision"), [("4090", "bfloat16"), ("2060", "float16")])
def test_it_searches_trains_replays_evaluates_resumes_and_translates(shared_data, tmp_path, gpu, precision):
    recipe = [*on_multi30k(shared_data, tmp_path), "train={batch_size: 0, effective_batch_size: 1000}", "eval.steps=2"]
    cpu, ours = tmp_path / "cpu", tmp_path / "gpu"
    run("--device", "cpu", *recipe, "train.max_step=4", "--model_dir", cpu, "train", "--with_eval")

    recipe.append("train.memory_limit=26MiB")  # Only a part of the search's hardest update fits.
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


@pytest.mark.parametrize(("gpu", "settings"), [("2060", {}), ("4090", {}), ("4090", {"sms": 1})])
def test_inits_configuration_trains_evaluates_and_translates_as_on_the_cpu(shared_data, tmp_path, gpu, settings):
    files = [
        first_lines(shared_data / f"multi30k/train.{each}.gz", 100, tmp_path / f"c.{each}") for each in ("en", "de")
    ]
    project = tmp_path / "project"
    simulate(gpu, "init", *files, "--output_dir", project, execute=0, **settings)
    recipe = ["--config", project / "config.yml", "--set", "params.maximum_decoding_length=3", "eval.steps=3"]
    recipe += ["train={max_step: 3, effective_batch_size: 120, save_summary_steps: 1}", "data.subwords.vocab_size=600"]
    cpu, ours = tmp_path / "cpu", tmp_path / "gpu"
    run("--device", "cpu", *recipe, "train.precision=float32", "--model_dir", cpu, "train", "--with_eval")
    log = simulate(gpu, *recipe, "--model_dir", ours, "train", "--with_eval", **settings).stderr
    assert f"Precision:   {'float16' if gpu == '2060' else 'bfloat16'}" in log
    assert events(ours, "autotune")[0]["bound"] == "effective_batch_size"
    assert_same_training(ours, cpu, tolerance=2e-3)
    assert events(ours, "eval")[-1]["loss"] == pytest.approx(events(cpu, "eval")[-1]["loss"], rel=2e-3)
    infer = [*recipe, "train.precision=float32", "--model_dir", ours, "infer", "--features_file", project / "test.en"]
    assert simulate(gpu, *infer, **settings).stdout == run("--device", "cpu", *infer).stdout


def test_the_search_requires_a_glossarys_terms_as_on_the_cpu(tmp_path):
    recipe = [
        *TOY,
        "train.max_step=2",
        "params={beam_width: 2, maximum_decoding_length: 12}",
        "--model_dir",
        tmp_path / "run",
    ]
    run("--device", "cpu", *recipe, "train")
    (tmp_path / "terms.csv").write_text("dog,Qu\n")
    (tmp_path / "lines").write_text("a dog\n")
    infer = [*recipe, "infer", "--features_file", tmp_path / "lines", "--glossary", tmp_path / "terms.csv"]
    translation = simulate("4090", *infer).stdout
    assert "Qu" in translation
    assert translation == run("--device", "cpu", *infer).stdout


@pytest.mark.parametrize("gpu", ["4090", "2060"])
def test_with_all_dropouts_the_losses_are_the_cpus_however_updates_are_split(tmp_path, gpu):
    recipe = [*TOY, "model={dropout: 0.3, attention_dropout: 0.3, ffn_dropout: 0.3}", "train.max_step=5"]
    run("--device", "cpu", *recipe, "--model_dir", tmp_path / "cpu", "train")
    for size, flags, tolerance in [(200, [], 1e-5), (45, [], 1e-5), (70, ["--mixed_precision"], 1e-3)]:
        folder = tmp_path / str(size)
        log = simulate(gpu, *recipe, f"train.batch_size={size}", "--model_dir", folder, *flags, "train").stderr
        assert_same_training(folder, tmp_path / "cpu", tolerance=tolerance)
        assert log.count("with --mixed_precision") == (0 if flags else 1)


@pytest.mark.parametrize(
    ("gpu", "method"),
    [
        ("4090", ["train={master_weights: bfloat16, optimizer_state: 8bit}", "params.optimizer=Adam"]),
        ("2060", ["train={master_weights: bfloat16, optimizer_state: 8bit}", "params.optimizer=Muon"]),
        ("4090", ["model.lora={rank: 8, new_tokens: 5}", "train.frozen_weights=int8"]),
        ("2060", ["model.lora={rank: 3, dropout: 0.1}", "train.frozen_weights=16bit"]),
    ],
)
def test_the_methods_that_save_memory_train_resume_and_evaluate_as_on_the_cpu(tmp_path, gpu, method):
    run("--device", "cpu", *TOY, "--model_dir", tmp_path / "base", "train")
    for side, name in [("features", "src"), ("labels", "tgt")]:
        method = [
            *method,
            f"data.eval_{side}_file={first_lines(REPO / f'data/valid.{name}', 3, tmp_path / name, open)}",
        ]
    recipe = [*TOY, *method, "--checkpoint_path", tmp_path / "base", "--model_dir"]
    run("--device", "cpu", *recipe, tmp_path / "cpu", "train", "--with_eval")
    simulate(gpu, *recipe, tmp_path / "gpu", "--mixed_precision", "--set", "train.max_step=1", "train")
    simulate(gpu, *recipe, tmp_path / "gpu", "--mixed_precision", "train", "--with_eval")
    assert_same_training(tmp_path / "gpu", tmp_path / "cpu", tolerance=2e-3)
    found, expected = (events(tmp_path / each, "eval")[-1]["loss"] for each in ("gpu", "cpu"))
    assert found == pytest.approx(expected, rel=2e-3)


def test_the_consistency_loss_an_ensemble_top_p_and_alignments_are_as_on_the_cpu(tmp_path):
    recipe = [*TOY, "params.consistency_weight=5", "model.dropout=0.1", "--model_dir"]
    run("--device", "cpu", *recipe, tmp_path / "cpu", "train")
    simulate("4090", *recipe, tmp_path / "gpu", "train")
    assert_same_training(tmp_path / "gpu", tmp_path / "cpu")
    infer = ["infer", "--features_file", first_lines(REPO / "data/valid.src", 3, tmp_path / "sources", open)]
    infer += ["--checkpoint_path", tmp_path / "cpu", tmp_path / "gpu", "--set", "infer.with_alignments=hard"]
    for decoding in ("params={beam_width: 1, sampling_topp: 0.5}", "params={beam_width: 2, coverage_penalty: 1}"):
        assert simulate("4090", *infer, decoding).stdout == run("--device", "cpu", *infer, decoding).stdout


def test_float16_accumulation_follows_the_cpus_imitation(tmp_path):
    recipe = [*TOY, "train.accumulate_float16=true", "--mixed_precision", "--model_dir"]
    run("--device", "cpu", *recipe, tmp_path / "cpu", "train")
    assert "GEMMs sum in float16" in simulate("4090", *recipe, tmp_path / "gpu", "train").stderr
    assert_same_training(tmp_path / "gpu", tmp_path / "cpu", tolerance=1e-3)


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


@pytest.mark.parametrize("positions", ["positions=rotary", "positions=buckets", "maximum_relative_position=20"])
def test_a_micro_batch_makes_few_calls_and_never_waits(tmp_path, positions):
    recipe = [*TOY, "model={num_layers: 6, attention_dropout: 0.1}", f"model.{positions}"]
    recipe.append("train={batch_size: 3000, effective_batch_size: 3000}")
    simulate(
        "2060", *recipe, "--model_dir", tmp_path, "--mixed_precision", "train", execute=0, trace=tmp_path / "trace"
    )
    micro_batches = read_trace(tmp_path / "trace").ranges["micro_batch"]
    assert len(micro_batches) == 3
    for each in micro_batches:
        assert each.count("launch") <= 190
        assert each.count("copy") <= 10
        assert each.count("sync") == 0


def test_the_norms_outputs_are_kept_only_while_memory_is_spare(tmp_path):
    def norms_in_each_micro_batch(name, limit, **settings):
        recipe = [*TOY, f"train={{batch_size: 0, effective_batch_size: 20000, memory_limit: {limit}}}", "--model_dir"]
        simulate("4090", *recipe, tmp_path / name, "train", execute=0, trace=tmp_path / "trace", **settings)
        batches = read_trace(tmp_path / "trace").ranges["micro_batch"]
        return [each.calls["launch", "nmt::kernels::gpu::normalize_rows"] for each in batches]

    forward, again = 7, 5
    assert set(norms_in_each_micro_batch("spare", "1GiB")) == {forward}
    assert set(norms_in_each_micro_batch("tight", "64MiB")) == {forward + again}
    after_a_shortage = norms_in_each_micro_batch("short", "1GiB", fail="gemm:3:3:3", fail_in="micro_batch")[1:]
    assert set(after_a_shortage) == {forward + again}


@pytest.mark.parametrize(("gpu", "dropout"), [("4090", 0), ("4090", 0.3), ("2060", 0.3)])
def test_with_spare_memory_relus_backward_is_part_of_a_gemm(tmp_path, gpu, dropout):
    recipe = [*TOY, f"model={{ffn_inner_dim: 128, ffn_dropout: {dropout}}}", "--mixed_precision", "--model_dir"]

    def backward_passes(name, **environment):
        simulate(gpu, *recipe, tmp_path / name, "train", trace=tmp_path / "trace", environment=environment)
        last = read_trace(tmp_path / "trace").ranges["micro_batch"][-1]
        return last.calls["launch", "nmt::kernels::gpu::activate_rows_backward"]

    saved = backward_passes("apart", NMT_TRAIN_PORTABLE="relu") - backward_passes("fused")
    assert saved == (2 if gpu == "4090" else 0)  # In float16, a pass that only reads sums the bias's gradient.
    assert_same_training(tmp_path / "fused", tmp_path / "apart", tolerance=1e-3)


def test_muon_takes_all_of_a_narrow_models_matrices_of_one_shape_at_once(tmp_path):
    recipe = [*TOY, "model={num_layers: 4, num_units: 128, ffn_inner_dim: 256}", "params.optimizer=Muon", "--model_dir"]
    simulate("4090", *recipe, tmp_path, "--mixed_precision", "train", execute=0, trace=tmp_path / "trace")
    shapes, steps, gemms_in_a_step = 3, 5, 3
    assert read_trace(tmp_path / "trace").ranges["optimizer"][-1].count("blas") == shapes * steps * gemms_in_a_step


def test_a_beam_step_makes_few_launches_and_the_host_waits_once_in_four(tmp_path):
    recipe = [*TOY, "model.num_layers=[1, 6]", "params={minimum_decoding_length: 12, maximum_decoding_length: 12}"]
    recipe += ["params.beam_width=4", "--model_dir", tmp_path]
    run("--device", "cpu", *recipe, "train")
    infer = [*recipe, "infer", "--features_file", first_lines(REPO / "data/test.src", 5, tmp_path / "five", open)]
    assert simulate("4090", *infer, trace=tmp_path / "trace").stdout == run("--device", "cpu", *infer).stdout
    steps = read_trace(tmp_path / "trace").ranges["beam_step"]
    assert len(steps) == 12
    assert max(step.count("launch") for step in steps) <= 50
    assert sum(step.count("sync") for step in steps) == 3


def test_sampling_from_all_tokens_gives_the_cpus_draws_in_batches_sized_to_the_memory(tmp_path):
    recipe = [*TOY, "params={beam_width: 1, sampling_topk: 0}", "train.memory_limit=1GiB", "--model_dir", tmp_path]
    run("--device", "cpu", *recipe, "train")
    infer = [*recipe, "infer", "--features_file", first_lines(REPO / "data/test.src", 20, tmp_path / "lines", open)]
    ours = simulate("4090", *infer)
    assert "up to 16,384 tokens" in ours.stderr
    assert ours.stdout == run("--device", "cpu", *infer).stdout
    assert len(set(ours.stdout.splitlines())) > 10


def test_backends_are_timed_on_the_first_start_only(tmp_path):
    recipe = [*TOY, "model={num_units: 8, num_heads: 1, ffn_inner_dim: 8}", "--model_dir", tmp_path]
    run("--device", "cpu", *recipe, "train")
    options = {"environment": {"NMT_TRAIN_TIMING": "1", "NMT_TRAIN_CACHE": str(tmp_path)}, "stdin": "a\n"}
    timed = []
    for _ in range(2):
        simulate("4090", *recipe, "infer", "--features_file", "-", execute=0, trace=tmp_path / "trace", **options)
        timed.append(len(read_trace(tmp_path / "trace").ranges.get("timing", [])))
    assert timed == [7, 0]


def one_word_pairs(folder, count):
    (folder / "words").write_text("".join(f"{'abcde'[line % 5]}\n" for line in range(count)))
    return folder / "words"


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
