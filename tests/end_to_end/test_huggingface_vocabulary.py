"""Changes to the vocabulary of a published model, beside transformers."""

import json
import subprocess

import pytest
from conftest import BINARY, events, lines_of, run, weights_of
from deployed import export
from published import (
    EN_DE,
    FAMILIES,
    SOURCES,
    TARGETS,
    TRAIN,
    Theirs,
    assert_agrees,
    our_scores,
)
from published_folders import EACH_FAMILY, GREEK, corpus


@EACH_FAMILY
def test_after_adding_and_trimming_transformers_gives_our_ids(models, family, tmp_path):
    imported = models(family)[1]
    greek = [line.translate(GREEK) for line in TRAIN[1][:400]]
    new = {"marian": ">>xyz<<", "m2m100": "__xyz__", "nllb": "xyz_Grek", "mt5": "<2xyz>"}.get(family)
    settings = ["data.source_language=en", *([f"data.target_language_token='{new}'"] if new else [])]
    data = ["--set", *settings, *corpus(tmp_path, targets=greek), "update_vocab", "--output_dir"]
    grown, trimmed = tmp_path / "grown", tmp_path / "trimmed"
    language = ["--add_language", f"{new}=de"] if new else []
    run("--checkpoint_path", imported, *data, grown, "--add_subwords", 60, *language)
    run("--checkpoint_path", grown, *data, trimmed, "--trim")
    run("--checkpoint_path", imported, *data, tmp_path / "spelt", "--add_characters", *language)

    def pieces(model, lines, given=settings):
        return our_scores(model, tmp_path, lines, lines, *given)[0]

    spelt, learnt = pieces(tmp_path / "spelt", greek), pieces(grown, greek)
    assert not any("<unk>" in line for line in spelt + learnt)
    assert sum(map(len, learnt)) < 0.7 * sum(map(len, spelt))
    assert pieces(trimmed, greek) == learnt
    assert pieces(grown, TARGETS, EN_DE) == pieces(imported, TARGETS, EN_DE)
    rows = [len(weights_of(each / "ckpt-0")["decoder/output_layer/bias"]) for each in (imported, grown, trimmed)]
    assert rows[0] + 60 < rows[1] > rows[2]

    source_prefix, target_prefix = FAMILIES[family][1:]
    prefixes = (source_prefix, new) if target_prefix else (new or "", "")
    for model in (grown, trimmed):
        export(model, tmp_path / "hf", "huggingface")
        theirs = Theirs(tmp_path / "hf", prefixes)
        assert_agrees(model, theirs, tmp_path, *settings, sources=TRAIN[0][:30] + SOURCES, targets=greek[:30] + TARGETS)


def test_new_rows_start_from_their_parts(models, tmp_path):
    imported = models("nllb")[1]
    data = ["--set", *corpus(tmp_path, targets=[line.translate(GREEK) for line in TRAIN[1][:400]]), "update_vocab"]
    run(
        "--checkpoint_path",
        imported,
        *data,
        "--output_dir",
        tmp_path / "new",
        "--add_subwords",
        20,
        "--add_language",
        "gsw=de",
    )
    tokens = json.loads((tmp_path / "new/ckpt-0/shared_vocabulary.json").read_text())
    rows = dict(zip(tokens, weights_of(tmp_path / "new/ckpt-0")["embeddings/shared/weight"], strict=True))
    assert (rows["gsw_Latn"] == rows["deu_Latn"]).all()
    piece = next(token for token in tokens if len(token) == 2 and all("α" <= letter <= "ω" for letter in token))
    assert rows[piece] == pytest.approx((rows[piece[0]] + rows[piece[1]]) / 2, abs=1e-6)


def test_with_counts_a_new_subword_starts_near_its_translation(models, tmp_path):
    """The targets are the sources in Greek letters, so a word's translation is known."""
    sources = TRAIN[0][:400]
    data = ["--set", *corpus(tmp_path, sources, [line.translate(GREEK) for line in sources])]
    found = {}
    for start in ("random", "counts"):
        update = ["update_vocab", "--output_dir", tmp_path / start, "--add_subwords", 100]
        run("--checkpoint_path", models("nllb")[1], *data, f"model.initialization={start}", *update)
        tokens = json.loads((tmp_path / start / "ckpt-0/shared_vocabulary.json").read_text())
        rows = dict(zip(tokens, weights_of(tmp_path / start / "ckpt-0")["embeddings/shared/weight"], strict=True))
        latin = [token for token in tokens if token.translate(GREEK) != token]
        words = [token for token in latin if len(token) > 3 and token[0] == "▁" and token.translate(GREEK) in rows]
        nearest = [
            min(latin, key=lambda other: ((rows[other] - rows[word.translate(GREEK)]) ** 2).sum()) for word in words
        ]  # noqa: B023
        found[start] = sum(a == b for a, b in zip(words, nearest, strict=True)) / len(words)
    assert found["random"] < 0.2 < 0.7 < found["counts"]


def init(folder, *arguments, status=0):
    result = subprocess.run([BINARY, "init", *arguments], cwd=folder, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stderr
    return result


def test_init_adapts_a_folder_to_a_new_language_and_watches_the_old_ones(models, tmp_path):
    corpus(tmp_path, TRAIN[0], [line.translate(GREEK) for line in TRAIN[1]])
    arguments = ["sources", "targets", "--checkpoint_path", models("nllb")[0]]
    assert "--source_language" in init(tmp_path, *arguments, status=2).stderr
    assert (
        "zho_Hant" in init(tmp_path, *arguments, "--source_language", "en", "--target_language", "zh", status=2).stderr
    )
    result = init(tmp_path, *arguments, "--source_language", "en", "--target_language", "tsd")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["en-tsd", "sources", "targets"]
    assert "new to the model" in result.stderr
    short = " --set train.max_step=2 params.maximum_decoding_length=4"
    subprocess.run(result.stdout.strip() + short, shell=True, cwd=tmp_path, check=True)
    assert {event["set"] for event in events(tmp_path / "en-tsd/run", "eval")} == {"validation", "general"}
    targets = lines_of(tmp_path / "en-tsd/valid.tsd")[:20]
    tokens, _ = our_scores(tmp_path / "en-tsd/run", tmp_path, targets, targets)
    assert all(line[0] == "tsd_Grek" and "<unk>" not in line for line in tokens)
