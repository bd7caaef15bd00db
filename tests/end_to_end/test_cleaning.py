"""Noise that is planted in other people's text is found, and the rest is kept."""

import collections
import csv
import gzip
import html
import random
import re

import pytest
from conftest import REPO, SMALL_DEMO, lines_of, run

DEMO = list(zip(*(lines_of(REPO / f"data/train.{side}") for side in ("src", "tgt")), strict=True))


def corpus(shared_data, name, count, languages=("en", "de")):
    sides = (gzip.decompress((shared_data / name / f"train.{side}.gz").read_bytes()).decode() for side in languages)
    return list(zip(*(side.split("\n")[:-1] for side in sides), strict=True))[:count]


def write_sides(folder, sources, targets):
    for name, lines in (("a.en", sources), ("a.de", targets)):
        (folder / name).write_text("".join(f"{line}\n" for line in lines))
    return folder / "a.en", folder / "a.de"


def write_pairs(folder, pairs):
    return write_sides(folder, *zip(*pairs, strict=True))


def pairs_in(folder, name="train"):
    return list(zip(lines_of(folder / f"{name}.en"), lines_of(folder / f"{name}.de"), strict=True))


def rejected_in(folder):
    with (folder / "rejected.tsv").open(encoding="utf-8-sig", newline="") as table:
        return list(csv.DictReader(table, delimiter="\t"))


def clean(folder, *arguments):
    log = run("clean", *arguments, "--output_dir", folder / "out").stderr
    return pairs_in(folder / "out"), rejected_in(folder / "out"), log


def test_each_kind_of_noise_is_found_and_named(tmp_path, shared_data):
    pairs, rng = corpus(shared_data, "multi30k", 6000), random.Random(1)
    faults = {
        "copy": lambda source, target: (source, source),
        "swapped": lambda source, target: (target, source),
        "misaligned": lambda source, target: (source, rng.choice(pairs)[1]),
        "wrong_language": lambda source, target: (source, rng.choice(pairs)[0]),
        "garbled": lambda source, target: (source, f"Ä {target}".encode().decode("latin-1")),
        "junk": lambda source, target: (source, "#### ----"),
        "scrambled": lambda source, target: (source, " ".join(sorted(target.split(), key=lambda _: rng.random()))),
        "length": lambda source, target: (source, " ".join([target] * 4)),
        "empty": lambda source, target: (source, ""),
    }
    labels = [rng.choice(list(faults)) if rng.random() < 0.3 else "clean" for _ in pairs]
    spoilt = [pair if label == "clean" else faults[label](*pair) for pair, label in zip(pairs, labels, strict=True)]
    files = write_pairs(tmp_path, spoilt)
    kept, rejected, log = clean(tmp_path, *files)
    reasons = {int(row["line"]) - 1: row["reason"] for row in rejected}
    assert kept == [pair for line, pair in enumerate(spoilt) if line not in reasons]
    planted, named = collections.Counter(labels), collections.Counter((labels[line], reasons[line]) for line in reasons)
    for fault in faults:
        assert named[fault, fault] > 0.85 * planted[fault], fault
    assert sum(labels[line] == "clean" for line in reasons) < 0.02 * planted["clean"]
    assert re.search(rf"{planted['copy']} untranslated copies, such as\n +source: (.*)\n +target: \1\n", log)
    run("--intra_op_parallelism_threads", 5, "clean", *files, "--output_dir", tmp_path / "five")
    assert rejected_in(tmp_path / "five") == rejected


def test_numbers_and_tags_that_disagree_are_found(tmp_path, shared_data):
    pairs = corpus(shared_data, "libreoffice-help", 3000)
    pairs += [
        ("The table has 12 rows.", "Die Tabelle hat 57 Zeilen."),
        ("Click <b>Save</b>.", "Klicken Sie auf Speichern."),
    ]
    pairs += [("The table has 1,200 rows.", "Die Tabelle hat 1.200 Zeilen."), ("LibreOffice Basic",) * 2, ("OK", "OK")]
    kept, rejected, _ = clean(tmp_path, *write_pairs(tmp_path, pairs))
    assert [(row["line"], row["reason"]) for row in rejected[-2:]] == [("3001", "numbers"), ("3002", "tags")]
    assert len(kept) > 0.98 * len(pairs)


def test_copies_are_right_in_spelling_correction(tmp_path, shared_data):
    lines = [pair[0] for pair in corpus(shared_data, "multi30k", 2500)]
    pairs = [(line if number % 2 else line.replace("e", "", 1), line) for number, line in enumerate(lines)]
    assert len(clean(tmp_path, *write_pairs(tmp_path, pairs))[0]) > 0.99 * len(pairs)


@pytest.mark.parametrize(("lost_source", "lost_target"), [(300, 100), (None, 150), (0, None)])
def test_a_slip_in_a_short_document_is_named_and_mended(tmp_path, shared_data, lost_source, lost_target):
    pairs = corpus(shared_data, "multi30k", 400)
    sides = [
        [pair[side] for line, pair in enumerate(pairs) if line != lost]
        for side, lost in enumerate((lost_source, lost_target))
    ]
    files = write_sides(tmp_path, *sides)
    kept, rejected, log = clean(tmp_path, *files)
    assert set(kept) <= set(pairs)
    assert len(kept) > 360
    assert len(kept) + sum(row["source"] != "" for row in rejected) == len(sides[0])
    assert abs(int(re.search(r"misaligned from about line (\d+)", log)[1]) - (lost_target or 0)) < 15
    assert [lines_of(file) for file in files] == sides


def test_blank_lines_on_one_side_cost_nothing(tmp_path):
    sources = [source + ("\n" if number % 20 == 0 else "") for number, (source, _) in enumerate(DEMO)]
    kept, _, log = clean(tmp_path, *write_sides(tmp_path, sources, [pair[1] for pair in DEMO]))
    assert kept == DEMO
    assert "misaligned by blank lines" in log


@pytest.mark.parametrize("can_be_mended", [True, False])
def test_a_long_stretch_of_wrong_pairs_is_mended_or_left_out(tmp_path, shared_data, can_be_mended):
    pairs = corpus(shared_data, "multi30k", 2000)
    sources, targets = map(list, zip(*pairs, strict=True))
    if can_be_mended:
        del targets[600:680], sources[1300:1380]
    else:
        targets[600:1300] = targets[600:1300][::-1]
    kept, _, log = clean(tmp_path, *write_sides(tmp_path, sources, targets))
    assert len(set(kept) - set(pairs)) <= 3
    assert len(kept) > (1780 if can_be_mended else 1250)
    assert ("That is mended" if can_be_mended else "Those pairs are left out") in log


def test_a_corpus_that_is_nearly_half_swapped_keeps_the_larger_half(tmp_path, shared_data):
    pairs = corpus(shared_data, "multi30k", 3000)
    kept, _, _ = clean(tmp_path, *write_pairs(tmp_path, pairs[:1600] + [pair[::-1] for pair in pairs[1600:]]))
    assert set(kept) <= set(pairs)
    assert len(kept) > 1580


def test_files_of_different_lengths_are_refused_unless_a_slip_explains_it(tmp_path):
    sources, targets = zip(*DEMO, strict=True)
    log = run(
        "clean", *write_sides(tmp_path, sources, targets[:-50]), "--output_dir", tmp_path / "out", status=2
    ).stderr
    assert f"has {len(sources):,} lines, but" in log
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.de", "a.en"]


def test_lists_with_a_rhythm_are_not_taken_for_slips(tmp_path, shared_data):
    pairs = corpus(shared_data, "kyoto", 134_000, ("ja", "en"))[122_000:]  # Careers, by year and by day.
    kept, _, log = clean(tmp_path, *write_pairs(tmp_path, pairs))
    assert "sides" not in log.partition("Cleaning:")[2].replace("their sides swapped", "")
    assert set(kept) <= set(pairs)


def test_init_cleans_before_it_holds_out_and_the_report_shows_it(tmp_path):
    example = "=SUM(A1) <script> " + DEMO[0][0]
    pairs = [(example, example)] + [pair if number % 4 else (pair[0],) * 2 for number, pair in enumerate(DEMO)]
    files = write_pairs(tmp_path, pairs)
    run("init", *files, "--output_dir", tmp_path / "p")
    kept = [pair for name in ("train", "valid", "test") for pair in pairs_in(tmp_path / "p", name)]
    assert all(source != target for source, target in kept)
    assert rejected_in(tmp_path / "p")[0]["source"] == f"'{example}"
    short = ["--set", "train.max_step=1", "params.length_penalty=1"]
    assert "copies" not in run("--device", "cpu", "--config", tmp_path / "p/config.yml", *short, "train").stderr
    page = (tmp_path / "p/run/report.html").read_text()
    assert "untranslated copies" in page
    assert example in html.unescape(page)
    assert "<script>" not in page

    run("init", *files, "--no_cleaning", "--output_dir", tmp_path / "all")
    assert pairs_in(tmp_path / "all")[0] == pairs[0]
    assert not (tmp_path / "all/rejected.tsv").exists()


def test_the_users_own_sets_are_never_cleaned(tmp_path):
    own = [(DEMO[0][0], DEMO[0][0]), (DEMO[1][1], DEMO[1][0]), (DEMO[2][0], "MÃ¤dchen")]
    (tmp_path / "own").mkdir()
    sets = write_pairs(tmp_path / "own", own)
    run("init", *write_pairs(tmp_path, DEMO), "--validation", *sets, "--test", *sets, "--output_dir", tmp_path / "p")
    assert pairs_in(tmp_path / "p", "valid") == pairs_in(tmp_path / "p", "test") == own


def test_a_small_memory_is_judged_by_the_starting_model_or_else_by_rules(tmp_path, trained):
    pairs = [(DEMO[n][0], DEMO[n + 1][1]) if n % 10 == 0 else DEMO[n] for n in range(300)]
    files = write_pairs(tmp_path, pairs)
    assert "by rules only" in run("clean", *files, "--output_dir", tmp_path / "rules").stderr
    _, rejected, log = clean(tmp_path, *files, "--checkpoint_path", trained)
    assert "by the starting model's scores" in log
    found = collections.Counter(int(row["line"]) % 10 == 1 for row in rejected)
    assert found[True] >= 25
    assert found[False] <= 10


def test_a_memory_may_name_another_variant_of_its_source_in_its_header(tmp_path):
    unit = '<tu><tuv xml:lang="DE-DE"><seg>{1}</seg></tuv><tuv xml:lang="EN-US"><seg>{0}</seg></tuv></tu>'
    units = "".join(unit.format(*pair) for pair in DEMO[:20])
    (tmp_path / "a.tmx").write_text(f'<tmx version="1.4"><header srclang="EN-GB"/><body>{units}</body></tmx>')
    run("clean", tmp_path / "a.tmx", "--output_dir", tmp_path / "out")
    assert [lines_of(file) for file in tmp_path.glob("out/train.en*")] == [[pair[0] for pair in DEMO[:20]]]


def test_train_takes_dirty_text_but_names_the_command_that_cleans_it(tmp_path):
    pairs = [pair if number % 5 else (pair[0],) * 2 for number, pair in enumerate(DEMO)]
    source, target = write_pairs(tmp_path, pairs)
    data = f"data={{train_features_file: {source}, train_labels_file: {target}}}"
    for _ in range(2):  # The second start has it from the cache.
        log = run(*SMALL_DEMO, data, "train.max_step=1", "--model_dir", tmp_path / "run", "train").stderr
        assert f"nmt-train clean {source} {target} --output_dir" in log
        assert int(re.search(r"([\d,]+) are untranslated copies", log)[1].replace(",", "")) > 0.15 * len(set(pairs))
