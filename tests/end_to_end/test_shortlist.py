"""infer.shortlist, on a language whose 900 words are translated one by one."""

import random

import ctranslate2
import pytest
from conftest import lines_of
from toy import Toy

WORDS = 900
NAME = "Kyoto"  # Both vocabularies have it, and the training text doesn't.
CONFIG = """model_dir: run
model: {num_layers: 1, num_units: 32, num_heads: 2, ffn_inner_dim: 32}
data: {train_features_file: train.en, train_labels_file: train.de, source_vocabulary: en, target_vocabulary: de}
params: {learning_rate: 0.0001, minimum_decoding_length: 6, maximum_decoding_length: 6}
train: {batch_size: 16, max_step: 2}
infer: {shortlist: true}
"""


def write_text(toy, name, words, count):
    rng = random.Random(name)
    lines = [rng.choices(words, k=rng.randint(3, 6)) for _ in range(count)]
    for side, start in [("en", "s"), ("de", "t")]:
        toy.write(f"{name}.{side}", [" ".join(f"{start}{word}" for word in line) for line in lines])


def read_map(file):
    return {source: set(targets.split()) for source, targets in (line.split("\t") for line in lines_of(file))}


def translate(toy, *settings, model="run"):
    return toy.infer(model, "\n".join(lines_of(toy / "new.en")), *settings).stdout.splitlines()


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    """The model is almost untrained, so it would write any word."""
    toy = Toy(tmp_path_factory.mktemp("shortlist"))
    (toy / "toy.yml").write_text(CONFIG)
    for side, start in [("en", "s"), ("de", "t")]:
        toy.write(side, ["<blank>", "<s>", "</s>", NAME, *(f"{start}{word}" for word in range(WORDS))])
    write_text(toy, "train", range(WORDS - 100), 4000)
    write_text(toy, "new", range(WORDS - 100), 30)
    toy.train()
    return toy


def test_each_word_may_become_its_translation_and_a_name_may_stay(listed):
    allowed = read_map(listed / "run/ckpt-2/vmap.txt")
    assert all(f"t{word}" in allowed.get(f"s{word}", set()) | allowed[""] for word in range(WORDS - 100))
    assert NAME in allowed[NAME]


@pytest.mark.parametrize(
    "search", ["beam_width: 1", "beam_width: 4", "sampling_topk: 0", "beam_width: 2, no_repeat_ngram_size: 1"]
)
def test_a_line_keeps_to_its_own_list_in_any_batch(listed, search):
    allowed = read_map(listed / "run/ckpt-2/vmap.txt")

    def strays(translations):
        pairs = zip(lines_of(listed / "new.en"), translations, strict=True)
        own = ((set(line.split()), [allowed.get(word, ()) for word in source.split()]) for source, line in pairs)
        return sum(len(words.difference(allowed[""], *lists)) for words, lists in own)

    together = translate(listed, f"params={{{search}}}")
    assert strays(together) == 0
    assert strays(translate(listed, f"params={{{search}}}", "infer.shortlist=false")) > 0
    assert translate(listed, f"params={{{search}}}", "infer={batch_size: 1, batch_type: examples}") == together


def test_ctranslate2_reads_the_exported_list_alike(listed):
    listed.run("--model_dir run export --output_dir exported")
    translator = ctranslate2.Translator(str(listed / "exported"))
    options = {"beam_size": 1, "min_decoding_length": 6, "max_decoding_length": 6, "max_batch_size": 1}
    options |= {"use_vmap": True, "suppress_sequences": [["<blank>"], ["<s>"]]}
    results = translator.translate_batch([line.split() for line in lines_of(listed / "new.en")], **options)
    assert [" ".join(result.hypotheses[0]) for result in results] == translate(listed, "params.beam_width=1")


def test_training_on_other_text_adds_its_words_and_keeps_the_old_ones(listed):
    write_text(listed, "more", range(WORDS - 100, WORDS), 500)
    text = "data={train_features_file: more.en, train_labels_file: more.de}"
    listed.train(text, "model_dir=tuned", options="--checkpoint_path run")
    allowed = read_map(listed / "tuned/ckpt-2/vmap.txt")
    assert all(f"t{word}" in allowed.get(f"s{word}", set()) | allowed[""] for word in range(WORDS))


def test_bytes_and_placeholders_are_always_allowed(toy):
    toy.train("infer.shortlist=true", "data.placeholders=[markup]")
    assert {"<0x00>", "<0xE7>", "｟1｠", "｟/1｠", "</s>"} <= read_map(toy / "run/ckpt-4/vmap.txt")[""]


def test_a_model_without_a_list_says_so(toy):
    toy.train()
    assert "this model has no shortlist" in toy.infer("run", "sun moon", "infer.shortlist=true").stderr


def test_no_output_replaces_a_checkpoints_shortlist(fluent):
    shortlist = f"run/ckpt-{fluent.steps()[-1]}/vmap.txt"
    stored = (fluent / shortlist).read_bytes()
    fluent.run(f"--model_dir run infer --features_file valid.en --predictions_file {shortlist}", status=2)
    assert (fluent / shortlist).read_bytes() == stored
