"""Files as people save them give the same run as the clean ones: the same weights, and the same scores."""

import gzip
import json

import pytest
import zstandard
from conftest import REPO, events, lines_of, run

CORPUS = ["train.src", "train.tgt", "valid.src", "valid.tgt"]
FILES = [*CORPUS, "vocabulary", "config.yml"]


def halves(text):
    middle = text.index(b"\n", len(text) // 2) + 1
    return text[:middle], text[middle:]


def utf16(text, order):
    return ("\ufeff" + text.decode()).encode(order)


VARIANTS = {
    "CRLF": lambda text: text.replace(b"\n", b"\r\n"),
    "a mark": lambda text: "\ufeff".encode() + text,
    "joined files with marks": lambda text: b"".join("\ufeff".encode() + half for half in halves(text)),
    "UTF-16": lambda text: utf16(text.replace(b"\n", b"\r\n"), "utf-16-le"),
    "joined big-endian UTF-16": lambda text: b"".join(utf16(half, "utf-16-be") for half in halves(text)),
    "no last newline": lambda text: text[:-1],
    "blank lines at the end": lambda text: text + b"\n \r\n\n",
    "joined gzip members": lambda text: gzip.compress(text[:33]) + gzip.compress(text[33:]),
    "joined zstd frames": lambda text: zstandard.compress(text[:33]) + zstandard.compress(text[33:]),
}


def clean_files(folder, splitting):
    texts = {name: lines_of(REPO / "data" / name)[: 200 if "train" in name else 8] for name in CORPUS}
    words = sorted({word for name in CORPUS for line in texts[name] for word in line.split()})
    texts["vocabulary"] = ["<blank>", "<s>", "</s>", *words]
    keys = ["train_features_file", "train_labels_file", "eval_features_file", "eval_labels_file"]
    data = {key: str(folder / name) for key, name in zip(keys, CORPUS, strict=True)}
    if splitting == "words":
        data |= {f"{side}_vocabulary": str(folder / "vocabulary") for side in ("source", "target")}
    else:
        data["subwords"] = {"vocab_size": 400}
    texts["config.yml"] = [
        "data:",
        *(f"  {key}: {json.dumps(value, ensure_ascii=False)}" for key, value in data.items()),
        "model: {num_layers: 1, num_units: 16, num_heads: 2, ffn_inner_dim: 16}",
        "params: {learning_rate: 0.01, maximum_decoding_length: 5}",
        "eval: {scorers: chrf}",
        "train: {batch_size: 80, max_step: 4}",
    ]
    return {name: "".join(line + "\n" for line in lines).encode() for name, lines in texts.items()}


def train(folder, files, *settings, status=0):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    options = ["--config", folder / "config.yml", "--set", f"model_dir={folder / 'run'}", *settings]
    return run("--device", "cpu", *options, "train", "--with_eval", status=status).stderr


def outcome(folder):
    return (folder / "run/ckpt-4/model.safetensors").read_bytes(), events(folder / "run", "eval")


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    outcomes = {}
    for splitting in ("words", "subwords"):
        folder = tmp_path_factory.mktemp(splitting)
        train(folder, clean_files(folder, splitting))
        outcomes[splitting] = outcome(folder)
    return outcomes


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(
    ("splitting", "changed"),
    [("words", ["train.src", "valid.tgt", "vocabulary", "config.yml"]), ("subwords", ["train.tgt", "valid.src"])],
)
def test_a_variant_gives_the_clean_run(clean, tmp_path, splitting, changed, variant):
    files = clean_files(tmp_path, splitting)
    train(tmp_path, files | {name: VARIANTS[variant](files[name]) for name in changed})
    assert outcome(tmp_path) == clean[splitting]


def test_unequal_blank_lines_at_both_ends(clean, tmp_path):
    files = clean_files(tmp_path, "subwords")
    train(tmp_path, files | {name: files[name] + b"\n" * (1 + i) for i, name in enumerate(CORPUS)})
    assert outcome(tmp_path) == clean["subwords"]


@pytest.mark.parametrize("splitting", ["words", "subwords"])
def test_spaces_and_other_letters_in_paths(clean, tmp_path, splitting):
    folder = tmp_path / "meine Übersetzung, 翻訳 (1)"
    train(folder, clean_files(folder, splitting))
    assert outcome(folder) == clean[splitting]


def test_one_tab_separated_file_in_place_of_two(clean, tmp_path):
    files = clean_files(tmp_path, "subwords")
    for name in ("train", "valid"):
        pairs = zip(files[f"{name}.src"].splitlines(), files[f"{name}.tgt"].splitlines(), strict=True)
        files[f"{name}.src"] = b"".join(source + b"\t" + target + b"\r\n" for source, target in pairs)
    train(tmp_path, files, "data={train_labels_file: null, eval_labels_file: null}")
    assert outcome(tmp_path) == clean["subwords"]


def test_several_corpora_without_weights_are_one(clean, tmp_path):
    files, lists = clean_files(tmp_path, "subwords"), {}
    for key, name in [("train_features_file", "train.src"), ("train_labels_file", "train.tgt")]:
        lines = files[name].splitlines(keepends=True)
        files |= {name: b"".join(lines[:70]), name + "2": b"".join(lines[70:])}
        lists[key] = [str(tmp_path / name), str(tmp_path / name) + "2"]
    train(tmp_path, files, f"data={json.dumps(lists)}")
    assert outcome(tmp_path) == clean["subwords"]


@pytest.mark.parametrize("name", FILES)
def test_a_file_of_only_carriage_returns_is_refused_by_name(tmp_path, name):
    files = clean_files(tmp_path, "words")
    log = train(tmp_path, files | {name: files[name].replace(b"\n", b"\r")}, status=2)
    assert f"{name}' ends its lines with CR" in log


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("train.tgt", gzip.compress(b"text\n" * 200)[:-5], "cut short"),
        ("train.tgt", zstandard.compress(b"text\n" * 200)[:-2], "cut short"),
        ("train.tgt", "Это предложение записано не в той кодировке.\n".encode("cp1251") * 200, "line 1: not UTF-8"),
        ("train.tgt", b'{"de": "Ein Satz."}\n' * 200, "JSON Lines"),
        ("vocabulary", "<unk>\t0\n▁the\t-3.1\n".encode(), "not a single token"),
        ("vocabulary", b"<blank>\n<s>\n</s>\n" + b"w\n" * 2_000_000, "the limit is 2,000,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_before_step_one(tmp_path, name, content, expected):
    assert expected in train(tmp_path, clean_files(tmp_path, "words") | {name: content}, status=2)
    assert not list(tmp_path.glob("run/ckpt-*"))


def test_the_start_reports_what_the_corpus_holds(tmp_path):
    files = clean_files(tmp_path, "words")
    files |= {"valid.src": files["train.src"], "valid.tgt": files["train.tgt"]}
    log = train(tmp_path, files, "train.maximum_labels_length=8")
    for expected in ("over train.maximum_labels_length", "are too long", "% unknown", "also occur in training"):
        assert expected in log
    assert "params.maximum_decoding_length" in log


@pytest.mark.parametrize(("corpus", "lines"), [("multi30k", 29000), ("wmt-sample", 10000)])
def test_real_text_is_called_misaligned_only_when_it_is(tmp_path, shared_data, corpus, lines):
    source, target = (
        gzip.decompress((shared_data / corpus / f"train.{side}.gz").read_bytes()) for side in ("en", "de")
    )
    files = clean_files(tmp_path, "words") | {"train.src": source, "train.tgt": target}
    assert "misaligned" not in train(tmp_path, files)
    slipped = target.split(b"\n")[:lines]
    slipped.append(slipped.pop(5000))
    log = train(tmp_path, files | {"train.tgt": b"\n".join(slipped)}, "train.max_step=5")
    assert "misaligned: from about line 5,0" in log


def test_init_takes_a_catalogue_and_says_once_what_it_read(tmp_path):
    sides = [lines_of(REPO / "data" / name)[:200] for name in CORPUS[:2]]
    pairs = list(zip(*sides, strict=True))
    entries = ['msgid ""\nmsgstr "Language: de_DE\\n"\n', '#, fuzzy\nmsgid "A guess."\nmsgstr "Falsch."\n']
    entries += [
        "msgid {}\nmsgstr {}\n".format(*(json.dumps(side, ensure_ascii=False) for side in pair)) for pair in pairs
    ]
    (tmp_path / "app.po.gz").write_bytes(gzip.compress("\n".join(entries).encode()))
    folder = tmp_path / "project"
    log = run("init", tmp_path / "app.po.gz", "--source_language", "de", "--output_dir", folder).stderr
    assert log.count("of the 201 segments") == log.count("1 marked as draft, fuzzy or unconfirmed") == 1
    assert f"source: {pairs[0][1]}\n    target: {pairs[0][0]}\n" in log
    written = set(zip(lines_of(folder / "train.en"), lines_of(folder / "train.de"), strict=True))
    assert len(written) > 100
    assert written <= set(pairs)
