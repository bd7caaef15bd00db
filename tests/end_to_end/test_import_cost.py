"""Files that would take an importer minutes if its cost grew with the square of their size."""

import json
import shutil
import struct

import pytest
from conftest import run
from published import edit_json, torch, write_random_model

SECONDS = 20


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return write_random_model("t5", tmp_path_factory.mktemp("t5"))


@pytest.fixture
def model(original, tmp_path):
    return shutil.copytree(original, tmp_path / "model")


def import_log(model, *options, status):
    output = ["--output_dir", model.parent / "out"]
    return run("import", "--input_dir", model, *options, *output, status=status, timeout=SECONDS).stderr


def test_many_added_tokens(model):
    added = {str(1000 + i): {"content": f"<t{i}>"} for i in range(200_000)}
    edit_json(model / "tokenizer_config.json", added_tokens_decoder=added)
    assert "Imported" in import_log(model, status=0)


def test_a_pickle_whose_keys_share_a_hash_bucket(model):
    buckets = 42043  # Those of libstdc++'s table while it has 20,754 to 42,043 keys.
    keys = [struct.pack("<I", i * buckets) for i in range(42_000)]
    pickle = b"\x80\x02N" + b"".join(b"r" + key for key in keys) + (b"j" + keys[0] + b"b") * 2_000_000 + b"."
    (model / "model.safetensors").unlink()
    (model / "pytorch_model.bin").write_bytes(b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19." + pickle)
    assert "cut short" in import_log(model, status=2)


def test_thin_views_of_one_large_storage(model):
    (model / "model.safetensors").unlink()
    torch.save({"a": torch.zeros(1_000_000)[::100_000]}, model / "pytorch_model.bin")
    assert "spread thinly" in import_log(model, status=2)


@pytest.mark.parametrize(
    ("patterns", "cause"), [({f"m{i}": 1 for i in range(60_000)}, "over 5000 keys"), ({"(.*)*(.*)*x": 1}, "too long")]
)
def test_an_adapters_patterns(model, patterns, cause):
    (model.parent / "adapter").mkdir()
    config = {"peft_type": "LORA", "alpha_pattern": patterns}
    (model.parent / "adapter/adapter_config.json").write_text(json.dumps(config))
    key = "base_model.model.encoder.block.0.layer.0.SelfAttention.q.lora_{}.weight"
    factors = {key.format("A"): torch.ones(2, 32), key.format("B"): torch.ones(24, 2)}
    torch.save(factors, model.parent / "adapter/adapter_model.bin")
    assert cause in import_log(model, "--adapter", model.parent / "adapter", status=2)
