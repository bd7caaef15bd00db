"""infer on XLIFF and PO files, read back by other readers, and on long text files."""

import gzip
import io
import json
import signal
import subprocess
from xml.etree import ElementTree

import polib
import pytest
import zstandard
from conftest import lines_of
from jobs import wait_until
from toy import WORDS, sentence_pairs

LANGUAGES = "data={source_language: en, target_language: de}"
XLIFF = """<?xml version="1.0" encoding="UTF-8"?>
<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">
<file original="a" datatype="html" source-language="en-GB" target-language="de-CH"><body>
<trans-unit id="1"><source>wind <g id="1">snow</g> tree rain</source></trans-unit>
<trans-unit id="2"><source>sun</source><target>Sonne!</target></trans-unit>
<trans-unit id="3"><source>sun moon star 42</source><target/></trans-unit>
</body></file></xliff>
"""


def unpack_zstd(archive):
    return zstandard.ZstdDecompressor().stream_reader(io.BytesIO(archive), read_across_frames=True).read()


def translate(toy, source, result, *settings, options="", status=0):
    words = f"--model_dir run infer --features_file {source} --predictions_file {result} {options}"
    return toy.run(words, LANGUAGES, *settings, status=status).stderr


def test_an_xliff_file_is_filled_with_codes_terms_and_notes(fluent, tmp_path):
    (tmp_path / "job.xlf").write_text(XLIFF)
    (tmp_path / "terms.csv").write_text("moon,luna\n")
    log = translate(fluent, tmp_path / "job.xlf", tmp_path / "done.xlf", options=f"--glossary {tmp_path}/terms.csv")
    assert "2 filled, of which 1 fail a check; left as they were: 1 with a translation" in log
    root = ElementTree.parse(tmp_path / "done.xlf")
    first, second, third = root.findall(".//{*}target")
    assert (list(first.itertext()), first.find("{*}g").attrib) == (["luft ", "schnee", " baum regen"], {"id": "1"})
    assert [each.get("state") for each in (first, second)] == ["needs-review-translation", None]
    assert (second.text, "luna" in third.text) == ("Sonne!", True)
    assert "The number 42" in root.findall(".//{*}note")[1].text
    translate(fluent, tmp_path / "done.xlf", tmp_path / "again.xlf")
    assert (tmp_path / "again.xlf").read_bytes() == (tmp_path / "done.xlf").read_bytes()


@pytest.mark.parametrize(
    ("ending", "content", "draft", "reviewed"),
    [
        ("xlf", XLIFF, "needs-review-translation", "final"),
        ("po", 'msgid "sun star rain"\nmsgstr ""\n', "#, fuzzy\n", ""),
    ],
    ids=["xliff", "po"],
)
def test_its_own_drafts_are_replaced_but_not_a_reviewed_file(fluent, tmp_path, ending, content, draft, reviewed):
    job, done = tmp_path / f"job.{ending}", tmp_path / f"done.{ending}"
    job.write_text(content)
    translate(fluent, job, done)
    translate(fluent, job, done)
    corrected = done.read_text().replace("regen", "Regen")
    done.write_text(corrected)
    translate(fluent, job, done)
    assert {file.name: file.read_text() for file in tmp_path.glob("*earlier*")} == {
        f"done.earlier-1.{ending}": corrected
    }
    after_review = done.read_text().replace(draft, reviewed)
    done.write_text(after_review)
    assert "would be lost" in translate(fluent, job, done, status=2)
    assert done.read_text() == after_review


def test_lines_of_text_never_replace_a_translators_file(fluent, tmp_path):
    (tmp_path / "done.xlf").write_text(XLIFF)
    assert "would take its place" in translate(fluent, "valid.en", tmp_path / "done.xlf", status=2)
    assert (tmp_path / "done.xlf").read_text() == XLIFF


@pytest.mark.parametrize(("ending", "unpack"), [("gz", gzip.decompress), ("zst", unpack_zstd)])
def test_a_name_with_an_archives_ending_gets_one(fluent, tmp_path, ending, unpack):
    (tmp_path / "many.en").write_text("sun star rain\n" * 1100)  # Two blocks.
    (tmp_path / "none.en").write_text("")
    for name, expected in [("many", b"sonne stern regen\n" * 1100), ("none", b"")]:
        translate(fluent, tmp_path / f"{name}.en", tmp_path / f"{name}.de.{ending}")
        archive = (tmp_path / f"{name}.de.{ending}").read_bytes()
        assert (len(archive) > 0, unpack(archive)) == (True, expected)


def test_an_earlier_result_is_kept_under_any_ending(fluent, tmp_path):
    (tmp_path / "job.xlf").write_text(XLIFF)
    (tmp_path / "done.xml").write_text("A day's work")
    translate(fluent, tmp_path / "job.xlf", tmp_path / "done.xml")
    assert (tmp_path / "done.earlier-1.xml").read_text() == "A day's work"
    assert "schnee" in (tmp_path / "done.xml").read_text()


@pytest.mark.parametrize("has_placeholders", [True, False])
def test_a_template_keeps_its_variables_with_any_model(fluent, toy, has_placeholders):
    template = polib.POFile()
    template.metadata = {"Content-Type": "text/plain; charset=CHARSET"}
    template.append(polib.POEntry(msgid="sun %s <b>star</b> rain {name}\n", flags=["c-format"]))
    template.append(polib.POEntry(msgid="%d tree hill", msgid_plural="%d tree tree hill", msgstr_plural={0: "", 1: ""}))
    template.save(str(toy / "a.pot"), newline="\n")
    if not has_placeholders:
        toy.train()
    translate(fluent if has_placeholders else toy, toy / "a.pot", toy / "de.po")
    plain, plural = catalogue = polib.pofile(str(toy / "de.po"))
    assert (catalogue.metadata["Language"], plain.flags, plural.flags) == ("de", ["fuzzy", "c-format"], ["fuzzy"])
    assert [plain.msgstr.count(each) for each in ("%s", "<b>", "</b>", "{name}", "\n")] == [1] * 5
    assert [form.count("%d") for form in plural.msgstr_plural.values()] == [1, 1]


@pytest.mark.parametrize("has_placeholders", [True, False])
def test_a_message_gets_its_exact_match_as_it_is(fluent, toy, has_placeholders):
    messages = [
        ("sun %s star", "%s ist ein Stern", "c-format"),
        ("moon %d percent", "Mond zu %d%%", "c-format"),
        ("tree {0}", "l''arbre {0}", "java-format"),
        ("%d trees on %s", "Auf %2$s stehen %1$d Bäume", "c-format"),
        ("rain <name> <path>", "Regen <Name> <Pfad>", "no-c-format"),
        ("\nsun:\n  moon   %s\n", "\nSonne\nund\n  Mond %s\n", "c-format"),
        ("Wind_key", "Luft", "no-c-format"),
        ("_Sun hill", "Sonnen_berg", "no-c-format"),
        ("Snow &on %(hill_name)s", "Schnee auf %(hill_name)s, &oben", "python-format"),
    ]
    for name, is_filled in [("memory.po", True), ("job.po", False)]:
        catalogue = polib.POFile()
        catalogue.metadata = {"Content-Type": "text/plain; charset=UTF-8", "Language": "de"}
        for source, target, flag in messages:
            catalogue.append(polib.POEntry(msgid=source, msgstr=target if is_filled else "", flags=[flag]))
        catalogue.save(str(toy / name), newline="\n")
    if not has_placeholders:
        toy.train()
    memory = f"--translation_memory {toy / 'memory.po'}"
    log = translate(fluent if has_placeholders else toy, toy / "job.po", toy / "de.po", options=memory)
    assert [entry.msgstr for entry in polib.pofile(str(toy / "de.po"))] == [target for _, target, _ in messages]
    assert "placeholder" not in log


def test_a_message_gets_the_match_of_its_own_context(fluent, tmp_path):
    known = [("verb", "Sun", "Sonnen"), (None, "Sun", "Sonne"), ("day", "Sun", "So")]
    known += [("a", "_Hill %s", "_Berg %s"), ("b", "_Hill %s", "_Hügel %s")]
    known += [("a", "sun\nmoon", "Tag\nNacht"), ("b", "sun\nmoon", "Sonne\nMond")]
    wanted = [*known, ("other", "Sun", "Sonne"), (None, "_Hill %s", "_Hügel %s")]
    for name, messages in [("memory.po", known), ("job.po", [(context, source, "") for context, source, _ in wanted])]:
        catalogue = polib.POFile()
        catalogue.metadata = {"Content-Type": "text/plain; charset=UTF-8", "Language": "de"}
        catalogue.extend(
            polib.POEntry(msgctxt=context, msgid=source, msgstr=target) for context, source, target in messages
        )
        catalogue.save(str(tmp_path / name))
    translate(fluent, tmp_path / "job.po", tmp_path / "de.po", options=f"--translation_memory {tmp_path}/memory.po")
    assert [(each.msgctxt, each.msgid, each.msgstr) for each in polib.pofile(str(tmp_path / "de.po"))] == wanted


def test_numbered_arguments_are_kept_or_the_match_is_not_exact(fluent, tmp_path):
    (tmp_path / "memory.tsv").write_text("%d sun %s\t%2$s Sonne %1$d\n")
    settings = f"infer={{output_format: jsonl, translation_memory: {tmp_path}/memory.tsv}}"
    same, other = map(json.loads, fluent.infer("run", "%d sun %s\n%s sun %d", settings).stdout.splitlines())
    assert (same["translation"], same["checks"], other["match"]) == ("%2$s Sonne %1$d", [], None)
    (tmp_path / "job.xlf").write_text(XLIFF.replace("sun moon star 42", "%d sun %s"))
    translate(
        fluent, tmp_path / "job.xlf", tmp_path / "done.xlf", options=f"--translation_memory {tmp_path}/memory.tsv"
    )
    assert ">%2$s Sonne %1$d</target>" in (tmp_path / "done.xlf").read_text()


@pytest.mark.parametrize(
    ("source", "expected"), [('<g id="1">sun hill</g>', '<g id="1">Gipfel</g>'), ("1,000.5", "1.000,5")]
)
def test_a_match_is_found_inside_outer_codes_and_without_words(fluent, tmp_path, source, expected):
    (tmp_path / "memory.tsv").write_text("sun hill\tGipfel\n1,000.5\t1.000,5\n")
    (tmp_path / "job.xlf").write_text(XLIFF.replace("sun moon star 42", source))
    translate(
        fluent, tmp_path / "job.xlf", tmp_path / "done.xlf", options=f"--translation_memory {tmp_path}/memory.tsv"
    )
    assert f">{expected}</target>" in (tmp_path / "done.xlf").read_text()


def test_a_memory_gives_the_plural_forms_that_it_has(fluent, tmp_path):
    forms = "nplurals=3; plural=n==1 ? 0 : n%100<20 ? 1 : 2;"
    entry = (
        f'msgid ""\nmsgstr "Language: de\\nPlural-Forms: {forms}\\n"\n\nmsgid "%d tree"\nmsgid_plural "%d tree hill"\n'
    )
    for name, texts in [("memory", ["one %d", "few %d", "many %d"]), ("job", [""] * 3)]:
        (tmp_path / f"{name}.po").write_text(entry + "".join(f'msgstr[{i}] "{text}"\n' for i, text in enumerate(texts)))
    translate(fluent, tmp_path / "job.po", tmp_path / "de.po", options=f"--translation_memory {tmp_path}/memory.po")
    assert list(polib.pofile(str(tmp_path / "de.po"))[0].msgstr_plural.values())[:2] == ["one %d", "few %d"]


def test_a_segment_with_a_code_gets_its_exact_match_from_a_model_without_placeholders(toy):
    toy.train()
    source = '<source>sun <x id="1"/> star<x id="2" ctype="lb"/>rain</source>'
    job = XLIFF.replace("<source>sun moon star 42</source><target/>", source)
    (toy / "job.xlf").write_text(job)
    (toy / "memory.xlf").write_text(job.replace(source, source + "<target>eins zwei drei</target>"))
    translate(toy, "job.xlf", "done.xlf", options="--translation_memory memory.xlf")
    target = ElementTree.parse(toy / "done.xlf").findall(".//{*}target")[-1]
    assert ("".join(target.itertext()), [code.get("id") for code in target]) == ("eins zwei drei", ["1", "2"])


def test_plain_text_keeps_its_variables_without_placeholders(toy):
    toy.train()
    result = toy.infer("run", "sun %s star {name} rain\nsun star", "params.beam_width=2", "infer.n_best=2")
    counts = [(line.count("%s"), line.count("{name}")) for line in result.stdout.splitlines()]
    assert counts == [(1, 1), (1, 1), (0, 0), (0, 0)]
    assert "is a guess in the translation of line 1." in result.stderr
    percent = toy.infer("run", "sun %d%% star").stdout
    assert (percent.count("%d"), percent.count("%%"), percent.count("%")) == (1, 1, 3)

    toy.write("memory.tsv", ["Sun hill.\tEin Berg."])
    settings = "infer={translation_memory: memory.tsv, split_sentences: true}"
    beside_a_match = toy.infer("run", "Sun hill. Moon %s star.", settings).stdout
    assert (beside_a_match.startswith("Ein Berg."), beside_a_match.count("%s")) == (True, 1)

    text, alignment = toy.infer("run", "sun %s star", "infer.with_alignments=hard").stdout.split(" ||| ")
    assert (text.count("%s"), text + "\n") == (1, toy.infer("run", "sun %s star").stdout)
    assert len(alignment.split()) == len(toy.target_tokens("run", text)) - 1  # Without the end token.


def test_plain_text_keeps_its_variables_through_an_opennmt_tokenizer(toy):
    for side, words in [("source", WORDS), ("target", WORDS.values())]:
        toy.write(f"{side}.vocab", ["<blank>", "<s>", "</s>", *words])
    tokenization = "{type: OpenNMTTokenizer, params: {mode: aggressive, joiner_annotate: true}}"
    toy.train(
        "data={subwords: null, source_vocabulary: source.vocab, target_vocabulary: target.vocab}",
        f"data={{source_tokenization: {tokenization}, target_tokenization: {tokenization}}}",
    )
    assert toy.infer("run", "sun %s star").stdout.count("%s") == 1


def test_a_dirty_memorys_match_fails_its_check(fluent, tmp_path):
    (tmp_path / "memory.tsv").write_text("sun star rain wind\tsun star rain wind\n")
    settings = f"infer={{output_format: jsonl, translation_memory: {tmp_path}/memory.tsv}}"
    row = json.loads(fluent.infer("run", "sun star rain wind", settings).stdout)
    assert "copy" in json.dumps(row["checks"])
    assert row["confidence"] < 1


@pytest.mark.parametrize(
    ("name", "content", "setting", "message"),
    [
        ("job.xlf", XLIFF.replace("de-CH", "fr"), "infer.n_best=1", "to fr, and this model translates only en to de"),
        ("job.xlf", XLIFF[:-30], "infer.n_best=1", "cut short"),
        ("job.xlf", XLIFF, "infer.n_best=2", "infer.n_best is for text files"),
        ("job.xml", XLIFF, "infer.n_best=1", "ends in .xlf"),
        ("job.docx", "PK\x03\x04 and so on", "infer.n_best=1", "tikal -x"),
        ("job.html", "<!DOCTYPE html>\n<html><p>sun</p></html>", "infer.n_best=1", "tikal -x"),
    ],
    ids=["languages", "cut", "n_best", "ending", "docx", "html"],
)
def test_what_cannot_be_translated_leaves_the_output_as_it_was(fluent, tmp_path, name, content, setting, message):
    (tmp_path / name).write_text(content)
    (tmp_path / "out").write_text("earlier")
    assert message in translate(fluent, tmp_path / name, tmp_path / "out", setting, status=2)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {name: content, "out": "earlier"}


def test_json_lines_trust_what_the_model_knows(fluent):
    lines = "sun star rain\nsun star rain wind snow tree\nqzx vvk jjw\n\n"
    rows = [
        json.loads(row)
        for row in fluent.infer(
            "run", lines[:-1], "infer={output_format: jsonl, n_best: 2, with_scores: true}"
        ).stdout.splitlines()
    ]
    short, long, strange, blank = rows
    assert min(short["confidence"], long["confidence"]) > 0.8 > strange["confidence"]
    assert (short["translation"], short["checks"], blank["translation"]) == ("sonne stern regen", [], "")
    assert short["score"] > short["alternatives"][0]["score"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_long_job_goes_on_after_a_stop_unless_it_has_changed(fluent, tmp_path, stop):
    source, result, partial = tmp_path / "long.en", tmp_path / "long.de", tmp_path / "long.de.partial"
    source.write_text("".join(line + "\n" for line, _ in sentence_pairs(12_000, 3)))
    sampling = "params={beam_width: 1, sampling_topk: 0, sampling_temperature: 3}"

    def start_and_stop():
        result.write_text("earlier")
        command = fluent.command(
            f"--model_dir run infer --features_file {source} --predictions_file {result}", LANGUAGES, sampling
        )
        with subprocess.Popen(command, cwd=fluent.folder, stderr=subprocess.DEVNULL) as process:
            wait_until(lambda: partial.exists() and len(lines_of(partial)) > 1024)
            process.send_signal(stop)
        assert (process.returncode, result.read_text()) == (130 if stop == signal.SIGINT else -9, "earlier")

    start_and_stop()
    with partial.open("a") as file:
        file.write("half a li")
    assert "Resuming:" in translate(fluent, source, result, sampling)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["long.de", "long.en"]
    translate(fluent, source, tmp_path / "whole.de", sampling)
    assert lines_of(result) == lines_of(tmp_path / "whole.de")
    start_and_stop()
    assert "Resuming:" not in translate(fluent, source, result, sampling, options="--seed 2")
    assert len(lines_of(result)) == 12_000
