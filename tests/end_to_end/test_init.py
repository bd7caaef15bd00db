"""From two files to a model, by the commands that the program prints."""

import csv
import gzip
import html
import random
import re
import subprocess
import unicodedata

import pytest
from conftest import BINARY, REPO, events, lines_of, run

SOURCES, TARGETS = (lines_of(REPO / f"data/train.{side}") for side in ("src", "tgt"))
SHORT = " --device cpu --set train.max_step=4 params.maximum_decoding_length=8"


def shell(command, folder):
    result = subprocess.run(["bash", "-ec", command], cwd=folder, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result


def init(folder, *arguments, status=0):
    result = subprocess.run([BINARY, "init", *arguments], cwd=folder, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stderr
    return result


def wording(line):
    return "".join(letter for letter in line.casefold() if letter.isalnum())


def test_held_out_sentences_leave_no_trace_in_the_training_text(tmp_path):
    pairs = list(zip(SOURCES, TARGETS, strict=True))
    pairs += [(source.upper() + " !", f"other {number}") for number, source in enumerate(SOURCES)]
    pairs += [(TARGETS[0], TARGETS[0]), ("", "no source")]
    (tmp_path / "corpus.en.gz").write_bytes(gzip.compress("".join(f"{pair[0]}\r\n" for pair in pairs).encode()))
    (tmp_path / "corpus.de").write_text("".join(f"{pair[1]}\n" for pair in pairs), encoding="utf-16")
    log = init(tmp_path, "corpus.en.gz", "corpus.de", "--no_cleaning").stderr
    sets = {
        name: list(zip(*(lines_of(tmp_path / f"en-de/{name}.{side}") for side in ("en", "de")), strict=True))
        for name in ("train", "valid", "test")
    }
    assert len(sets["valid"]) == len(sets["test"]) == len(set(map(wording, SOURCES))) // 20
    held_out = sets["valid"] + sets["test"]
    held = [{wording(pair[side]) for pair in held_out} for side in (0, 1)]
    assert len(held[0]) == len(held[1]) == len(held_out)
    assert set(held_out) <= set(pairs)
    assert sets["train"] == [pair for pair in pairs[:-1] if all(wording(pair[i]) not in held[i] for i in (0, 1))]
    assert f"{len(pairs) - 1 - len(held_out) - len(sets['train']):,} that repeat a held-out sentence, 1 that" in log


def test_held_out_sentences_leave_no_trace_in_another_unicode_form(tmp_path):
    pairs = [(f"Café {source}", f"Größe {target}") for source, target in zip(SOURCES, TARGETS, strict=True)]
    rows = [unicodedata.normalize(form, "\t".join(pair)) for form in ("NFC", "NFD") for pair in pairs]
    (tmp_path / "corpus.tsv").write_text("".join(f"{row}\n" for row in rows))
    init(tmp_path, "corpus.tsv", "--source_language", "en", "--target_language", "de")
    train, valid, test = (
        {unicodedata.normalize("NFC", line) for line in lines_of(tmp_path / f"en-de/{name}.en")}
        for name in ("train", "valid", "test")
    )
    assert valid
    assert not train & (valid | test)


def test_a_spreadsheets_file_is_divided_like_the_clean_one(tmp_path):
    pairs = [(f'{source}, "so"', target) for source, target in zip(SOURCES, TARGETS, strict=True)]
    (tmp_path / "clean.tsv").write_text("".join(f"{source}\t{target}\n" for source, target in pairs))
    for name, dialect, encoding in [("excel.txt", "excel-tab", "utf-16"), ("excel.csv", "excel", "utf-8-sig")]:
        with (tmp_path / name).open("w", newline="", encoding=encoding) as file:
            csv.writer(file, dialect).writerows([("English", "German"), *pairs])
    languages = ["--source_language", "en", "--target_language", "de"]
    init(tmp_path, "clean.tsv", *languages, "--output_dir", "clean")
    assert "header" in init(tmp_path, "excel.txt", *languages, "--output_dir", "excel").stderr
    init(tmp_path, "excel.csv")
    for name in ("train.en", "train.de", "valid.en", "test.de"):
        assert lines_of(tmp_path / "excel" / name) == lines_of(tmp_path / "clean" / name)
        assert lines_of(tmp_path / "en-de" / name) == lines_of(tmp_path / "clean" / name)


def test_the_printed_commands_train_translate_export_and_go_on(tmp_path):
    name = "my $(touch x) 'model'"
    command = init(tmp_path, REPO / "data/train.src", REPO / "data/train.tgt", "--output_dir", name).stdout
    log = shell(command.strip() + SHORT, tmp_path).stderr
    assert "of which 0 also occur in training, and 0 more" in log
    assert "One evaluation can't tell" in log
    (tmp_path / "IN.txt").write_text("A cat.\nA dog.\n")
    for purpose in ("translate", "export", "go on"):
        log_of_last = shell(re.search(f"^To {purpose}: +(.*)", log, re.MULTILINE)[1], tmp_path).stderr
    assert len(lines_of(tmp_path / "OUT.txt")) == 2
    assert [event["step"] for event in events(tmp_path / name / "run", "eval")] == [4, 8]
    assert re.search("was still improving|did not improve", log_of_last)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["IN.txt", "OUT.txt", "exported", name]


def test_a_tmx_file_and_a_checkpoint_give_a_fine_tuning_run(trained, tmp_path):
    units = "".join(
        f'<tu><tuv xml:lang="en-US"><seg>{html.escape(source)}<ph x="1"/></seg></tuv>'
        f'<tuv xml:lang="fr-FR"><seg>{html.escape(target)}<ph x="1"/></seg></tuv></tu>'
        for source, target in zip(SOURCES[:300], TARGETS, strict=False)
    )
    (tmp_path / "client.tmx").write_text(f'<tmx version="1.4"><header srclang="en-US"/><body>{units}</body></tmx>')
    (train,) = init(tmp_path, "client.tmx", "--checkpoint_path", trained).stdout.splitlines()
    assert lines_of(tmp_path / "en-fr/test.fr")[0].endswith("｟1/｠")
    assert "\nmodel:" not in (tmp_path / "en-fr/config.yml").read_text()
    shell(f"{train}{SHORT}", tmp_path)
    first = events(tmp_path / "en-fr/run", "eval")[0]
    assert (first["step"], "tags" in first) == (0, True)


def test_a_time_limit_reaches_a_new_run_and_a_fine_tuning_run(trained, tmp_path):
    files = [REPO / "data/train.src", REPO / "data/train.tgt"]
    assert re.search(r"Time: +about \d.*--max_time", init(tmp_path, *files, "--output_dir", "open").stderr)
    assert "\n  max_time:" not in (tmp_path / "open/config.yml").read_text()
    for name, options in [("new", []), ("tuned", ["--checkpoint_path", trained])]:
        result = init(tmp_path, *files, "--output_dir", name, "--max_time", "1.5h", *options)
        assert re.search(r"Time: +about \d", result.stderr)
        assert "\n  max_time: 90m" in (tmp_path / name / "config.yml").read_text()
        shell(result.stdout.strip() + SHORT, tmp_path)
        assert events(tmp_path / name / "run", "eval")[-1]["step"] == 4


def test_the_plan_counts_subwords_and_not_words(tmp_path):
    """A number is one word, but a token for each digit. A short run is given the epochs for 1,500 updates of 1,024."""
    rng = random.Random(0)
    for side in ("en", "de"):
        (tmp_path / f"corpus.{side}").write_text("".join(f"{rng.randrange(10**29, 10**30)}\n" for _ in range(700)))
    init(tmp_path, "corpus.en", "corpus.de", "--memory", "1GiB")
    epochs = int(re.search(r"max_epochs: (\d+)", (tmp_path / "en-de/config.yml").read_text())[1])
    assert epochs == pytest.approx(1500 * 1024 / (630 * 32), rel=0.15)


def test_languages_in_different_scripts_train_on_separate_subwords(tmp_path):
    cyrillic = str.maketrans("abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопщрстувшжыз")
    rows = [
        f"{source}\t{target.lower().translate(cyrillic)}\n" for source, target in zip(SOURCES, TARGETS, strict=True)
    ]
    (tmp_path / "both.tsv").write_text("".join(rows))
    result = init(tmp_path, "both.tsv", "--source_language", "en", "--target_language", "ru")
    assert "Latin script to Cyrillic" in result.stderr
    shell(result.stdout.strip() + SHORT, tmp_path)
    assert (tmp_path / "en-ru/run/export/4/target.model").exists()


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ([], "a source file and a target file"),
        (["a", "missing"], "'missing' is not a file"),
        (["a", "short"], "has 4,000 lines, but"),
        (["short", "short"], "init needs 100"),
        (["a", "a"], "different languages"),
        (["a", "b", "--output_dir", "taken"], "overwrites nothing"),
        (["a", "b", "--source_language", "../x"], "not a language's code"),
        (["a", "b", "--checkpoint_path", "taken"], "there is no checkpoint"),
        (["a", "b", "--config", "a"], "reads none"),
        (["a", "b", "--max_time", "20"], "with its unit"),
        (["a", "b", "--max_time", "soon"], "with its unit"),
        (["a", "b", "--max_time", "2h", "--memory", "8GiB"], "Leave out one of them"),
    ],
)
def test_a_refusal_leaves_nothing_behind(tmp_path, arguments, reason):
    for name, lines in [("a", SOURCES), ("b", TARGETS), ("short", TARGETS[:50])]:
        (tmp_path / name).write_text("\n".join(lines))
    (tmp_path / "taken").mkdir()
    before = sorted(tmp_path.rglob("*"))
    assert reason in init(tmp_path, *arguments, status=2).stderr
    assert sorted(tmp_path.rglob("*")) == before


def test_the_version_names_the_build():
    assert re.fullmatch(r"nmt-train [\d.]+ \(.*\d\)\nLibTorch 2\.\d+\.\d+, .*CUDA.*\n", run("--version").stdout)


def test_a_model_file_is_refused_rather_than_ignored(toy):
    assert "Give --model to train instead" in toy.run("--model toy.yml init train.en train.de", status=2).stderr


def test_a_glossary_that_no_configuration_can_name_is_refused(toy):
    name = b"terms\xff.csv".decode(errors="surrogateescape")
    toy.write(name, ["moon,luna"])
    log = toy.run(f"init train.en train.de --glossary {name}", status=2, errors="replace").stderr
    assert "Choose another name for --glossary" in log
