"""LoRA beside PEFT, and the methods that save memory beside the other features."""

import json
import shlex
import shutil

import pytest
from conftest import SMALL_DEMO, events, run, weights_of
from deployed import Deployed, export
from jobs import RECIPE, assert_same_training
from published import (
    EN_DE,
    FAMILIES,
    SOURCES,
    TARGETS,
    TRAIN,
    Theirs,
    assert_agrees,
    assert_same_losses,
    ctranslate2_losses,
    our_scores,
    our_translations,
    run_example,
    torch,
    write_lines,
    write_random_model,
)

peft = pytest.importorskip("peft")
SHORT_RUN = ["params.learning_rate=0.02", "train={batch_size: 20, max_step: 4}", *EN_DE]
EIGHT_BYTES = ["train={master_weights: bfloat16, optimizer_state: 8bit, moving_average_decay: null}"]
LORA_ON_INT8 = ["model.lora={rank: 4, dropout: 0.1}", "train.frozen_weights=int8"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    root = tmp_path_factory.mktemp("published")

    def model_of(family):
        if not (root / family).exists():
            run(
                "import", "--input_dir", write_random_model(family, root / family), "--output_dir", root / family / "in"
            )
        return root / family / "model", root / family / "in"

    return model_of


def corpus(folder, change=lambda line: line):
    files = write_lines(folder / "c.en", TRAIN[0][:400]), write_lines(folder / "c.de", map(change, TRAIN[1][:400]))
    return [f"data.train_features_file={files[0]}", f"data.train_labels_file={files[1]}"]


def fine_tune(start, folder, *settings):
    run("--checkpoint_path", start, "--model_dir", folder / "run", "--set", *SHORT_RUN, *settings, "train")
    return folder / "run"


def with_adapter(base, adapter, family):
    theirs = Theirs(base, FAMILIES[family][1:])
    theirs.model = peft.PeftModel.from_pretrained(theirs.model, adapter).base_model.model
    return theirs


@pytest.mark.parametrize(
    ("family", "targets"),
    [("marian", "null"), ("nllb", "[query, value]"), ("t5", "[key, ffn_output]"), ("mt5", "null")],
)
def test_peft_loads_our_adapter_and_merged_exports_score_the_same(models, family, targets, tmp_path):
    base, imported = models(family)
    ours = fine_tune(imported, tmp_path, *corpus(tmp_path), f"model.lora={{rank: 4, alpha: 6, targets: {targets}}}")
    for kind in ("peft", "huggingface", "ctranslate2", "checkpoint"):
        export(ours, tmp_path / kind, kind)
    assert {path.name for path in (tmp_path / "peft").iterdir()} == {
        "adapter_config.json", "adapter_model.safetensors", "README.md", "export.json",
    }  # fmt: skip
    tokens, losses = assert_agrees(ours, with_adapter(base, tmp_path / "peft", family), tmp_path, *EN_DE)
    with pytest.raises(AssertionError):
        assert_agrees(ours, Theirs(base, FAMILIES[family][1:]), tmp_path, *EN_DE)
    assert_agrees(ours, Theirs(tmp_path / "huggingface", FAMILIES[family][1:]), tmp_path, *EN_DE)
    prefix = ["▁", "<2de>"] if family == "mt5" else FAMILIES[family][1].split()
    assert_same_losses(ctranslate2_losses(tmp_path / "ctranslate2", SOURCES[:-1], tokens[:-1], prefix), losses[:-1])
    assert "lora" not in (tmp_path / "checkpoint/model.yml").read_text()
    assert_same_losses(our_scores(tmp_path / "checkpoint", tmp_path, SOURCES, TARGETS, *EN_DE)[1], losses)
    assert our_translations(tmp_path / "checkpoint", SOURCES[:3]) == our_translations(ours, SOURCES[:3])


def save_adapter(base, folder, family, grow=0, **options):
    theirs = Theirs(base, FAMILIES[family][1:])
    torch.manual_seed(2)
    if grow:
        theirs.tokenizer.add_tokens([f"<new{i}>" for i in range(grow)])
        theirs.model.resize_token_embeddings(len(theirs.tokenizer))
        theirs.tokenizer.save_pretrained(folder)
    model = peft.get_peft_model(theirs.model, peft.LoraConfig(task_type="SEQ_2_SEQ_LM", r=4, lora_alpha=6, **options))
    with torch.no_grad():
        for tensor in model.parameters():
            if tensor.requires_grad:
                tensor.normal_(0, 0.2)
    model.save_pretrained(folder, save_embedding_layers=bool(grow))
    theirs.model = model.eval().base_model.model
    return theirs


ADAPTERS = {
    "t5": ("t5", {}),
    "all layers": ("mt5", {"target_modules": "all-linear", "use_rslora": True}),
    "patterns": ("marian", {"target_modules": ["q_proj", "fc1"], "rank_pattern": {"fc1": 7},
                            "alpha_pattern": {"q_proj": 20}}),
    "some modules": ("m2m100", {"target_modules": r".*decoder.*encoder_attn\.v_proj"}),
    "token rows": ("nllb", {"target_modules": ["k_proj"], "trainable_token_indices": list(range(4, 200, 3))}),
    "grown table": ("nllb", {"target_modules": ["out_proj"], "grow": 9}),
    "grown marian": ("marian", {"target_modules": ["fc2"], "grow": 3}),
    "first pattern": ("marian", {"target_modules": ["fc1"],
                                 "alpha_pattern": {r"^model\.enc.*\.[01]\.fc1": 20, "fc1": 1}}),
    "saved inputs": ("nllb", {"target_modules": ["fc1"], "modules_to_save": ["embed_tokens"]}),
    "saved output": ("t5", {"modules_to_save": ["lm_head", "final_layer_norm"]}),
    "saved shared": ("m2m100", {"target_modules": ["fc1"], "modules_to_save": ["shared"]}),
    "saved and grown": ("nllb", {"target_modules": ["fc1"], "modules_to_save": ["lm_head"], "grow": 9}),
}  # fmt: skip


@pytest.mark.parametrize("name", ADAPTERS)
def test_we_load_pefts_adapter_and_give_its_scores(models, name, tmp_path):
    family, options = ADAPTERS[name]
    theirs = save_adapter(models(family)[0], tmp_path / "adapter", family, **options)
    run("import", "--input_dir", tmp_path / "adapter", "--output_dir", tmp_path / "in")
    assert_agrees(tmp_path / "in", theirs, tmp_path, *EN_DE)


def test_an_imported_adapter_trains_on_and_says_what_it_needs(models, tmp_path):
    base = models("t5")[0]
    save_adapter(base, tmp_path / "adapter", "t5")
    config = tmp_path / "adapter/adapter_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"base_model_name_or_path": "some/model"}))
    alone = ["import", "--input_dir", tmp_path / "adapter", "--output_dir", tmp_path / "in"]
    assert "import --hub some/model --adapter" in run(*alone, status=2).stderr
    both = ["import", "--adapter", tmp_path / "adapter", "--output_dir", tmp_path / "in", "--input_dir"]
    assert "for no matrix in the layers" in run(*both, models("marian")[0], status=2).stderr
    run(*both, base)
    export(fine_tune(tmp_path / "in", tmp_path, *corpus(tmp_path)), tmp_path / "out", "peft")
    assert_agrees(tmp_path / "run", with_adapter(base, tmp_path / "out", "t5"), tmp_path)
    assert json.loads((tmp_path / "out/adapter_config.json").read_text())["target_modules"] == ["q", "v"]
    assert "has none" in export(models("t5")[1], tmp_path / "none", "peft", status=2).stderr


@pytest.mark.parametrize(
    "change",
    [
        {"use_dora": True},
        {"bias": "all"},
        {"init_lora_weights": "pissa"},
        {"peft_type": "IA3"},
        {"lora_bias": True},
        {"use_bdlora": {"nblocks": 2}},
        {"a_later_variant": True},
        {"alpha_pattern": {"(": 1}},
    ],
)
def test_what_is_more_than_lora_is_refused_by_name(models, change, tmp_path):
    (tmp_path / "adapter_config.json").write_text(json.dumps({"peft_type": "LORA"} | change))
    command = ["import", "--adapter", tmp_path, "--input_dir", models("t5")[0], "--output_dir", tmp_path / "in"]
    assert next(iter(change)) in run(*command, status=2).stderr


def test_an_adapter_on_a_table_is_refused_by_name(models, tmp_path):
    save_adapter(models("t5")[0], tmp_path / "adapter", "t5", target_modules=["q", "lm_head"])
    command = ["import", "--input_dir", tmp_path / "adapter", "--output_dir", tmp_path / "in"]
    assert "lm_head.lora_A" in run(*command, status=2).stderr


def test_an_average_of_adapters_is_the_average_of_their_models(models, tmp_path):
    data = corpus(tmp_path)
    steps = "train={max_step: 9, save_checkpoints_steps: 3, average_last_checkpoints: 3}"
    ours = fine_tune(models("nllb")[1], tmp_path, *data, "model.lora.rank=2", "params.learning_rate=0.1", steps)
    for name in ("ckpt-3", "ckpt-6", "ckpt-9", "avg"):
        run("--checkpoint_path", ours / name, "export", "--format", "checkpoint", "--output_dir", tmp_path / name)
    parts = [weights_of(tmp_path / f"ckpt-{step}") for step in (3, 6, 9)]
    for name, values in weights_of(tmp_path / "avg").items():
        assert values == pytest.approx(sum(part[name] for part in parts) / 3, abs=1e-5), name
    export(ours / "avg", tmp_path / "peft", "peft")
    assert_agrees(ours / "avg", with_adapter(models("nllb")[0], tmp_path / "peft", "nllb"), tmp_path)

    validation = ["--features_file", tmp_path / "s", "--labels_file", tmp_path / "t", "--set", "eval.scorers=[]"]
    loss = json.loads(run("--model_dir", ours / "avg", "eval", *validation).stdout)["loss"]
    table = run("--model_dir", ours, "eval", "--all_checkpoints", *validation).stdout
    (row,) = (line for line in table.splitlines() if line.startswith("average"))
    assert float(row.split()[3].strip("*")) == pytest.approx(loss, abs=6e-3)


def test_new_tokens_train_beside_lora_on_int8_and_the_export_brings_its_base(models, tmp_path, monkeypatch, capsys):
    data = corpus(tmp_path, lambda line: line.translate(str.maketrans("aeiou", "αεηου")))
    grow = ["update_vocab", "--add_characters", "--output_dir", tmp_path / "start"]
    run("--checkpoint_path", models("nllb")[1], "--set", *data, *grow)
    ours = fine_tune(tmp_path / "start", tmp_path, *data, *LORA_ON_INT8)
    assert "new_tokens: [5, 5]" in (ours / "ckpt-4/model.yml").read_text()
    export(ours, tmp_path / "peft", "peft")
    greek = {"sources": SOURCES[:2], "targets": ["αε ηου", "Dαs υnd"]}
    theirs = with_adapter(tmp_path / "peft/base", tmp_path / "peft", "nllb")
    assert_agrees(ours, theirs, tmp_path, **greek)
    assert run_example(tmp_path / "peft", monkeypatch, capsys)
    run("import", "--input_dir", tmp_path / "peft", "--output_dir", tmp_path / "back")
    assert_agrees(tmp_path / "back", theirs, tmp_path, *EN_DE, **greek)
    run(
        "--checkpoint_path",
        ours,
        "--set",
        *data,
        "update_vocab",
        "--add_characters",
        "--output_dir",
        tmp_path / "again",
    )
    assert_agrees(tmp_path / "again", theirs, tmp_path, **greek)


@pytest.mark.parametrize("method", [EIGHT_BYTES, LORA_ON_INT8], ids=["8 bytes", "lora"])
def test_two_workers_agree_and_averages_and_exports_stand_alone(trained, method, tmp_path):
    settings = [*RECIPE, *method, "train.average_last_checkpoints=2", "eval.export_on_best=loss"]
    for workers in (1, 2):
        folders = ["--checkpoint_path", trained, "--model_dir", tmp_path / str(workers)]
        run(*settings, *folders, "train", "--with_eval", "--num_workers", workers)
    assert_same_training(tmp_path / "2", tmp_path / "1", tolerance=1e-3)
    assert {event["differing"] for event in events(tmp_path / "2", "weights_check")} == {0}
    export(tmp_path / "1", tmp_path / "export")
    expected = our_scores(tmp_path / "1", tmp_path, SOURCES[:-1], TARGETS[:-1])[1]
    average = our_scores(tmp_path / "1/avg", tmp_path, SOURCES, TARGETS)
    shutil.move(tmp_path / "1/avg", tmp_path)
    shutil.rmtree(tmp_path / "1")
    assert our_scores(tmp_path / "avg", tmp_path, SOURCES, TARGETS) == average
    assert our_scores(tmp_path / "export", tmp_path, SOURCES[:-1], TARGETS[:-1])[1] == expected
    assert_same_losses(Deployed(tmp_path / "export").losses(SOURCES[:-1], TARGETS[:-1]), expected)


def test_init_takes_the_most_exact_method_that_fits_and_the_run_then_does(tmp_path):
    wide = ["model={num_layers: 3, num_units: 256, ffn_inner_dim: 1024}", "train={max_step: 1, memory_limit: 1GiB}"]
    run(*SMALL_DEMO, *wide, "--model_dir", tmp_path / "wide", "train")
    files = write_lines(tmp_path / "c.en", TRAIN[0]), write_lines(tmp_path / "c.de", TRAIN[1])
    for size, method in [(200, None), (90, "8-bit optimizer"), (62, "8 bytes"), (45, "LoRA on 16 bits"), (27, "int8")]:
        options = [
            "--checkpoint_path",
            tmp_path / "wide",
            "--memory",
            f"{size}MiB",
            "--output_dir",
            tmp_path / str(size),
        ]
        result = run("--device", "cpu", "init", *files, *options)
        said = [line for line in result.stderr.splitlines() if line.startswith("Method:")]
        assert [method in line and "gives up" in line for line in said] == ([True] if method else [])
        command = shlex.split(result.stdout)[1:-2]
        run(*command, "--device", "cpu", "--set", f"train={{max_step: 1, memory_limit: {size}MiB}}", "train")
        assert events(tmp_path / f"{size}/run", "autotune")[0]["largest"] >= 256
    predicted = run(*SMALL_DEMO, *wide, "--model_dir", tmp_path / "wide", "autotune", "--predict", "--memory", "6GiB")
    sizes = [method["least_bytes"] for method in json.loads(predicted.stdout)["methods"]]
    assert len(sizes) == 5
    assert sizes == sorted(sizes, reverse=True)


def test_offloading_is_not_silently_ignored_on_the_cpu(tmp_path):
    demo = [*SMALL_DEMO, "train={max_step: 1, offload: gradients}", "--model_dir", tmp_path]
    assert "train.offload is for a GPU" in run(*demo, "train").stderr
    assert "Add --memory" in run(*demo, "autotune", "--predict", "--host_memory", "16GiB", status=2).stderr
    assert "goes with --predict" in run(*demo, "autotune", "--host_memory", "16GiB", status=2).stderr
