"""Models that CTranslate2's own library wrote, against CTranslate2's scores."""

import zipfile

import ctranslate2
import numpy as np
import pytest
import sentencepiece
from conftest import REPO, events, run, weights_of
from ctranslate2 import specs
from deployed import export, share_equal, translate

WIDTH, INNER = 16, 24
WORDS = [f"w{i}" for i in range(30)]
RNG = np.random.default_rng(1)
PAIRS = [[list(RNG.choice([*WORDS, "rare"], RNG.integers(1, 15))) for _ in range(40)] for _ in range(2)]
for lines in PAIRS:
    lines.append(list(RNG.choice(WORDS, 140)))  # It reaches all of T5's buckets.


def random_spec(source, target, tied=False, biases=True, table=False, attention_width=WIDTH, **options):
    rng = np.random.default_rng(2)

    def draw(*shape):
        return rng.normal(0, 0.3, shape).astype(np.float32)

    def fill_norm(norm):
        norm.gamma = 1 + draw(WIDTH)
        if hasattr(norm, "beta"):
            norm.beta = draw(WIDTH)

    def fill(sublayer, linears, shapes):
        fill_norm(sublayer.layer_norm)
        for linear, shape in zip(linears, shapes, strict=True):
            linear.weight = draw(*shape)
            if biases:
                linear.bias = draw(shape[0])

    spec = specs.TransformerSpec.from_config((2, 2), 2, **options)
    wide = attention_width
    for side in (spec.encoder, spec.decoder):
        bucket_bias = 3 * draw(32, 2)
        for layer in side.layer:
            fill(layer.self_attention, layer.self_attention.linear, [(3 * wide, WIDTH), (WIDTH, wide)])
            fill(layer.ffn, [layer.ffn.linear_0, layer.ffn.linear_1], [(INNER, WIDTH), (WIDTH, INNER)])
            if options.get("ffn_glu"):
                fill(layer.ffn, [layer.ffn.linear_0_noact], [(INNER, WIDTH)])
            if options.get("relative_attention_bias"):
                layer.self_attention.relative_attention_bias = bucket_bias
                layer.self_attention.relative_attention_max_distance = np.int32(128)
            if side is spec.decoder:
                fill(layer.attention, layer.attention.linear, [(wide, WIDTH), (2 * wide, WIDTH), (WIDTH, wide)])
        for name in ("layer_norm", "layernorm_embedding"):
            if hasattr(side, name):
                fill_norm(getattr(side, name))
        if table:
            side.position_encodings.encodings = draw(256, WIDTH)
    spec.decoder.embeddings.weight = draw(len(target), WIDTH)
    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight if tied else draw(len(source), WIDTH)
    spec.decoder.projection.weight = spec.decoder.embeddings.weight if tied else draw(len(target), WIDTH)
    if biases:
        spec.decoder.projection.bias = draw(len(target))
    spec.register_source_vocabulary(source)
    spec.register_target_vocabulary(target)
    return spec


def marian():
    tokens = ["</s>", "<unk>", *WORDS, "<s>"]
    spec = random_spec(tokens, tokens, tied=True, table=True, pre_norm=False, activation=specs.Activation.SWISH)
    spec.decoder.start_from_zero_embedding = spec.config.add_source_eos = True
    spec.encoder.scale_embeddings = spec.decoder.scale_embeddings = 4.0
    return spec


def opennmt_py():
    specials = ["<unk>", "<blank>", "<s>", "</s>"]
    return random_spec(
        [*specials, *WORDS], [*specials, *WORDS[:4:-1]], biases=False, table=True, activation=specs.Activation.GELU
    )


def other_marks():
    tokens = ["[BOS]", *WORDS, "[EOS]", "[UNK]", "w0"]
    spec = random_spec(tokens, tokens, tied=True)
    spec.config.bos_token, spec.config.eos_token, spec.config.unk_token = "[BOS]", "[EOS]", "[UNK]"
    spec.config.decoder_start_token = "[EOS]"
    spec.config.add_source_bos = spec.config.add_source_eos = True
    spec.encoder.scale_embeddings = spec.decoder.scale_embeddings = False
    return spec


def attentions(spec):
    layers = [*spec.encoder.layer, *spec.decoder.layer]
    return [layer.self_attention for layer in layers] + [layer.attention for layer in spec.decoder.layer]


def t5():
    tokens = ["<pad>", "</s>", "<unk>", *WORDS]
    options = {"rms_norm": True, "ffn_glu": True, "relative_attention_bias": True}
    spec = random_spec(
        tokens, tokens, tied=True, biases=False, attention_width=12, activation=specs.Activation.GELUTanh, **options
    )
    spec.config.bos_token = spec.config.decoder_start_token = "<pad>"
    spec.encoder.scale_embeddings = spec.decoder.scale_embeddings = False
    spec.decoder.scale_outputs = np.float32(WIDTH**-0.5)
    for attention in attentions(spec):
        attention.queries_scale = np.float32(1)
    return spec


def rotary():
    tokens = ["<unk>", "<s>", "</s>", *WORDS]
    spec = random_spec(tokens, tokens, ffn_glu=True, activation=specs.Activation.SWISH)
    spec.config.layer_norm_epsilon = 0.01
    for attention in attentions(spec)[:4]:
        vars(attention)["rotary_dim"] = np.int32(0)  # The library offers it only to decoders.
    return spec


def save(spec, folder, quantization=None):
    folder.mkdir()
    spec.validate()
    spec.optimize(quantization)
    spec.save(str(folder))
    return folder


def our_losses(model_dir, source, target):
    scores = run("--model_dir", model_dir, "score", "--features_file", source, "--predictions_file", target)
    return [float(line.split()[0]) for line in scores.stdout.splitlines()]


def their_losses(folder):
    results = ctranslate2.Translator(str(folder), compute_type="float32").score_batch(*PAIRS)
    return [-sum(result.log_probs) for result in results]


@pytest.mark.parametrize(
    ("make", "quantization"),
    [
        (marian, None),
        (marian, "int8"),
        (opennmt_py, "float16"),
        (opennmt_py, "int16"),
        (other_marks, None),
        (t5, None),
        (t5, "int8"),
        (rotary, None),
    ],
)
def test_an_imported_model_scores_as_in_ctranslate2(tmp_path, make, quantization):
    check_import(save(make(), tmp_path / "theirs", quantization), tmp_path)


def test_a_model_that_ctranslate2_2_wrote_imports(tmp_path):
    """Random weights as version 2.24 saved them: no config.json, and the special tokens' names in model.bin."""
    check_import(REPO / "tests/fixtures/ctranslate2-2.24", tmp_path)


def check_import(folder, tmp_path):
    theirs = their_losses(folder)
    run("import", "--input_dir", folder, "--output_dir", tmp_path / "ours")
    for name, lines in zip("ab", PAIRS, strict=True):
        (tmp_path / name).write_text("".join(" ".join(line) + "\n" for line in lines))
    assert our_losses(tmp_path / "ours", tmp_path / "a", tmp_path / "b") == pytest.approx(theirs, abs=1e-3)
    export(tmp_path / "ours", tmp_path / "again")
    assert their_losses(tmp_path / "again") == pytest.approx(theirs, abs=1e-3)


def test_an_imported_model_trains_in_its_own_folder_and_keeps_its_positions(tmp_path):
    run("import", "--input_dir", save(marian(), tmp_path / "theirs"), "--output_dir", tmp_path / "run")
    (tmp_path / "pairs.tsv").write_text(
        "".join(f"{' '.join(line)}\t{' '.join(line)}\n" for line in [*PAIRS[0], WORDS * 9])
    )
    data = f"data={{train_features_file: {tmp_path}/pairs.tsv, eval_features_file: {tmp_path}/pairs.tsv}}"
    options = [data, "params={optimizer: AdamW, learning_rate: 0.01}", "eval.scorers=[]", "train.keep_checkpoint_max=1"]
    log = run("--model_dir", tmp_path / "run", "--set", *options, "train.max_step=5", "train", "--with_eval").stderr
    assert "5000 epochs away" in log
    before, after = events(tmp_path / "run", "eval")
    assert (before["step"], after["step"]) == (0, 5)
    assert after["loss"] < before["loss"]
    tables = [weights_of(tmp_path / f"run/ckpt-{step}")["decoder/positions/encodings"] for step in (0, 5)]
    assert (tables[0] == tables[1]).all()


def test_a_shared_vocabulary_knows_letters_that_one_sides_subwords_lack(tmp_path):
    folder = save(random_spec(*[["<unk>", "<s>", "</s>", "▁", "a", "q"]] * 2), tmp_path / "theirs")
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a"]),
        model_prefix=folder / "sentencepiece",
        model_type="char",
        vocab_size=5,
        minloglevel=2,
    )
    run("import", "--input_dir", folder, "--output_dir", tmp_path / "ours")
    (tmp_path / "a").write_text("a q")
    (ours,) = our_losses(tmp_path / "ours", tmp_path / "a", tmp_path / "a")
    (theirs,) = ctranslate2.Translator(str(folder)).score_batch(*[[["▁", "a", "▁", "q"]]] * 2)
    assert ours == pytest.approx(-sum(theirs.log_probs), abs=1e-3)


@pytest.mark.parametrize(
    ("make", "layers", "setting", "value", "reason"),
    [
        (rotary, 4, "rotary_dim", np.int32(4), "only part of each head"),
        (rotary, 1, "rotary_base", np.float32(500), "differ in rotary_base"),
        (t5, 6, "queries_scale", np.float32(0.7), "unusual scale"),
        (t5, 1, "relative_attention_bias", np.ones((32, 2), np.float32), "differ in 'relative_attention_bias'"),
    ],
)
def test_an_attention_that_we_lack_is_named(tmp_path, make, layers, setting, value, reason):
    spec = make()
    for attention in attentions(spec)[:layers]:
        vars(attention)[setting] = value
    folder = save(spec, tmp_path / "theirs")
    assert reason in run("import", "--input_dir", folder, "--output_dir", tmp_path / "ours", status=2).stderr
    assert not list(tmp_path.glob("ours/*"))


def test_a_missing_feature_is_named(tmp_path):
    tokens = ["<unk>", "<s>", "</s>"]
    folder = save(random_spec(tokens, tokens, layernorm_embedding=True), tmp_path / "theirs")
    assert (
        "a norm on the embeddings"
        in run("import", "--input_dir", folder, "--output_dir", tmp_path / "ours", status=2).stderr
    )


def test_an_argos_package_imports_and_writes_nothing_outside(trained, tmp_path):
    export(trained, tmp_path / "out", "argos", "--set", "data={source_language: en, target_language: de}")
    package = tmp_path / "out/translate-en_de.argosmodel"
    with zipfile.ZipFile(package, "a") as archive:
        for name in ("../../escaped", f"{tmp_path}/bpe.model", "../../../source_vocabulary.txt"):
            archive.writestr(zipfile.ZipInfo(name), "x")
    before = set(tmp_path.rglob("*"))
    run("import", "--input_dir", package, "--output_dir", tmp_path / "a/b")
    assert {path.parent for path in set(tmp_path.rglob("*")) - before if path.is_file()} == {tmp_path / "a/b/ckpt-0"}
    assert share_equal(translate(tmp_path / "a/b"), translate(trained)) > 0.5  # The package has 8-bit weights.
    damaged = bytearray(package.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    package.write_bytes(damaged)
    assert "damaged" in run("import", "--input_dir", package, "--output_dir", tmp_path / "c", status=2).stderr
