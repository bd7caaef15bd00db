"""The formats that `init` says its model will suit, and --export_format."""

import shlex

import pytest
from conftest import weights_of
from published import Theirs, assert_agrees, write_random_model
from toy import sentence_pairs

SHORT = ["train={max_step: 1, batch_size: 256, effective_batch_size: 256}", "params.maximum_decoding_length=4"]
CYRILLIC = str.maketrans("abcdefghlmnorstu", "абцдефгхлмнорсту")


def formats_in(log):
    (line,) = (line for line in log.splitlines() if line.startswith("Exports:"))
    return set(line.removeprefix("Exports:").replace(",", " ").split())


def init_and_train(toy, words):
    result = toy.run(f"init {words} --output_dir new")
    toy.run(" ".join(shlex.split(result.stdout)[1:]), *SHORT)
    return result.stderr


def test_the_formats_that_init_names_are_those_that_export_takes(toy):
    log = init_and_train(toy, "train.en train.de")
    assert "give init --export_format huggingface" in log
    assert formats_in(log) >= {"ctranslate2", "argos"}
    for name in ("ctranslate2_float16", "argos", "huggingface", "peft"):
        words = f"--config new/config.yml export --format {name} --output_dir {name}"
        toy.run(words, status=0 if name in formats_in(log) else 2)


def test_a_model_for_hugging_face_has_one_vocabulary_and_reads_tags_as_text(toy):
    pairs = [(f"<b>{source}</b>", f"<b>{target.translate(CYRILLIC)}</b>") for source, target in sentence_pairs(400, 1)]
    sources, targets = zip(*pairs, strict=True)
    toy.write("c.en", sources)
    toy.write("c.ru", targets)
    log = init_and_train(toy, "c.en c.ru --export_format huggingface")
    assert "huggingface" in formats_in(log)
    assert "learn to copy markup" in log
    theirs = Theirs(toy / "new/run/export/1")
    assert not theirs.tokenizer.separate_vocabs
    assert_agrees(toy / "new/run", theirs, toy.folder, sources=sources[:3], targets=targets[:3])


def test_peft_gets_lora_and_a_format_that_cant_hold_the_model_is_refused(toy):
    model = write_random_model("t5", toy / "hub")
    start = f"train.en train.de --general valid.en valid.de --checkpoint_path {model}"
    assert "overflows" in toy.run(f"init {start} --export_format ctranslate2_float16", status=2).stderr
    assert not list(toy.folder.glob("en-de*"))
    assert "peft" in formats_in(init_and_train(toy, f"{start} --export_format peft"))
    assert list((toy / "new/run/export").glob("*/adapter_model.safetensors"))


def test_a_position_table_that_hugging_face_lacks_is_found_before_training(toy):
    toy.train("model={position_table: 64, share_embeddings: all}", "data.source_sequence_controls.end=true")
    toy.run("--model_dir run export --output_dir own")
    table = weights_of(toy / "run/ckpt-4")["encoder/positions/encodings"]
    content = (toy / "own/model.bin").read_bytes()
    (toy / "own/model.bin").write_bytes(content.replace(table.tobytes(), table[::-1].tobytes()))
    toy.run("import --input_dir own --output_dir other")
    words = "init train.en train.de --export_format huggingface --checkpoint_path"
    assert "position table is not" in toy.run(f"{words} other", status=2).stderr
    assert "huggingface" in formats_in(toy.run(f"{words} run").stderr)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("train.en train.de --export_format peft", "--checkpoint_path"),
        ("train.en train.de train.de train.en --export_format argos", "one pair"),
        ("a b --export_format argos", "--source_language"),
        ("train.en train.de --export_format onnx", "must be one of"),
    ],
)
def test_a_format_that_the_corpus_cant_have_is_refused(toy, words, cause):
    for name in "ab":
        toy.write(name, ["sun"])
    assert cause in toy.run(f"init {words}", status=2).stderr
