"""Translates every XLIFF and PO file under a folder, and has other readers say what has changed.

It needs lxml, polib and gettext's msgfmt. SCHEMAS holds OASIS's xliff-core-1.2-transitional.xsd,
xliff-core-1.2-strict.xsd, xliff_core_2.0.xsd and the xml.xsd that they import. The model is told that it has each
file's languages, so that one serves for all.
"""

import argparse
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import polib  # type: ignore[import-untyped]
from lxml import etree  # type: ignore[import-untyped]
from workloads import BINARY

XLIFF_ENDINGS = {".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff", ".txlf"}
CODES = {"g", "x", "bx", "ex", "bpt", "ept", "ph", "it", "pc", "sc", "ec", "sm", "em", "cp"}
OWN_ATTRIBUTES = {"state", "subState", "status", "trans-origin", "conf", "origin", "origin-system"}
Element = Any


class XmlSchemaResolver(etree.Resolver):  # type: ignore[misc]
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def resolve(self, url: str, _: str, context: object) -> object:
        return self.resolve_filename(str(self.folder / Path(url).name), context)


def load_schemas(folder: Path) -> list[etree.XMLSchema]:
    parser = etree.XMLParser()
    parser.resolvers.add(XmlSchemaResolver(folder))
    return [etree.XMLSchema(etree.parse(file, parser)) for file in sorted(folder.glob("xliff*.xsd"))]


def name_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def child(element: Element, name: str) -> Element | None:
    return next((each for each in element if name_of(each) == name), None)


def text_of(element: Element | None) -> str:
    if element is None or (name_of(element) in CODES - {"g", "pc"}) or element.get("mtype", "").endswith("deleted"):
        return ""
    own = [text_of(each) + (each.tail or "") if isinstance(each.tag, str) else each.tail or "" for each in element]
    return (element.text or "") + "".join(own)


def codes_in(element: Element) -> Counter[tuple[str, str]]:
    deleted = {code for each in element.iter() if each.get("mtype", "").endswith("deleted") for code in each.iter()}
    codes = [each for each in element.iter() if name_of(each) in CODES and each not in deleted]
    return Counter((name_of(each), str(sorted(each.items()))) for each in codes)


def segments_in(holder: Element) -> dict[str, tuple[Element, Element | None]]:
    """The source and the target of each, by its mid."""

    def marks(side: Element | None) -> dict[str, Element]:
        return {} if side is None else {each.get("mid"): each for each in side.iter() if each.get("mtype") == "seg"}

    source, target = child(holder, "seg-source"), child(holder, "target")
    source = child(holder, "source") if source is None else source
    if marks(source) and (marks(target) or not text_of(target).strip()):
        return {mid: (mark, marks(target).get(mid)) for mid, mark in marks(source).items()}
    return {"": (source, target)}


def is_own_note(element: Element) -> bool:
    return "nmt-train" in (element.get("from"), element.get("category"))


def outline(element: Element, is_filled: bool) -> object:
    """All of it, but in a filled unit without the targets, our notes, and the attributes for its state."""
    is_filled = is_filled or element.get("filled") is not None
    skipped = {"filled", "trgLang"} | (OWN_ATTRIBUTES if is_filled else set())
    attributes = {key: value for key, value in element.items() if key.rpartition("}")[2] not in skipped}
    children = []
    for each in element:
        only_ours = name_of(each) == "notes" and all(map(is_own_note, each))
        if not (is_filled and (name_of(each) == "target" or is_own_note(each) or only_ours)):
            is_layout = is_filled and name_of(element) in ("trans-unit", "unit", "segment")
            children.append((outline(each, is_filled), (each.tail or "").strip() if is_layout else each.tail))
    return str(element.tag), attributes, element.text, children


def compare_xliff(before: Path, after: Path, schemas: list[etree.XMLSchema], counts: Counter[str]) -> None:
    old, new = etree.parse(before), etree.parse(after)
    if valid := [schema for schema in schemas if schema.validate(old)]:
        counts["XLIFF files that were valid"] += 1
        for schema in valid:
            assert schema.validate(new), schema.error_log
    units = [[each for each in tree.iter() if name_of(each) in ("trans-unit", "unit")] for tree in (old, new)]
    for one, other in zip(*units, strict=True):
        if etree.tostring(one) == etree.tostring(other):
            continue
        assert any(map(is_own_note, other.iter())), "a unit has changed without a note"
        assert "no" not in (one.get("translate"), one.getparent().get("translate")) or one.get("translate") == "yes"
        holders = [[each for each in unit if name_of(each) == "segment"] or [unit] for unit in (one, other)]
        for old_holder, new_holder in zip(*holders, strict=True):
            earlier = segments_in(old_holder)
            for mid, (source, target) in segments_in(new_holder).items():
                was = text_of(earlier[mid][1]).strip()
                if target is not None and text_of(target).strip() != was:
                    assert was in ("", text_of(source).strip()), "a translation was overwritten"
                    assert codes_in(source) == codes_in(target), "a segment's codes have changed"
                    counts["XLIFF segments filled"] += 1
        one.set("filled", "")
        other.set("filled", "")
    assert outline(old.getroot(), False) == outline(new.getroot(), False), "something outside the segments has changed"


def passes_msgfmt(file: Path, *options: str) -> bool:
    return (
        subprocess.run(
            ["msgfmt", "--check", *options, "-o", "/dev/null", file], capture_output=True, check=False
        ).returncode
        == 0
    )


def read_po(file: Path) -> Any:
    """polib takes a file's first comments for the header's, so a file without a header gets one."""
    catalogue = polib.pofile(str(file))
    return catalogue if catalogue.metadata else polib.pofile('msgid ""\nmsgstr ""\n\n' + file.read_text("utf-8-sig"))


def compare_po(before: Path, after: Path, counts: Counter[str]) -> None:
    for options in ([], ["--use-fuzzy"]):  # The second also checks the variables of what is filled in.
        if passes_msgfmt(before, *options):
            counts[" ".join(["PO files that passed msgfmt --check", *options])] += 1
            assert passes_msgfmt(after, *options), f"msgfmt {options} fails"
    old, new = read_po(before), read_po(after)
    changed = {key for key, _ in old.metadata.items() ^ new.metadata.items()}
    assert changed <= {"Language", "Plural-Forms", "Content-Type"}, changed
    for one, other in zip(old, new, strict=True):
        if one.msgstr or any(one.msgstr_plural.values()) or "nmt-train" not in other.tcomment:
            assert str(one) == str(other), "an entry has changed that was not filled"
            continue
        kept = ("msgid", "msgid_plural", "msgctxt", "occurrences", "comment", "previous_msgid")
        assert all(getattr(one, name) == getattr(other, name) for name in kept)
        assert set(other.flags) == {*one.flags, "fuzzy"}
        assert other.tcomment.partition("\n")[2] == one.tcomment
        counts["PO messages filled"] += 1


def is_readable(file: Path) -> bool:
    try:
        etree.parse(file) if file.suffix in XLIFF_ENDINGS else polib.pofile(str(file))
    except (etree.XMLSyntaxError, OSError, ValueError):
        return False
    return True


def languages_of(file: Path) -> list[str]:
    """As settings."""
    text = file.read_bytes().replace(b"\0", b"").decode("latin-1")
    source = re.search(r"""(?:source-language=|srcLang=|X-Source-Language: )["']?([A-Za-z]{2,3})\b""", text)
    target = re.search(r"""(?:target-language=|trgLang=|"Language: )["']?([A-Za-z]{2,3})\b""", text)
    return [
        f"data.source_language='{source[1] if source else 'en'}'",
        f"data.target_language='{target[1] if target else 'de'}'",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("schemas", type=Path)
    options = parser.parse_args()
    schemas, counts = load_schemas(options.schemas), Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        for file in sorted(
            each for each in options.folder.rglob("*") if each.suffix in XLIFF_ENDINGS | {".po", ".pot"}
        ):
            kind, done = "XLIFF" if file.suffix in XLIFF_ENDINGS else "PO", Path(scratch, file.name)
            settings = ["train.precision=auto", *languages_of(file)]
            line: list[str | Path] = [
                BINARY,
                "--checkpoint_path",
                options.checkpoint,
                "--set",
                *settings,
                "infer",
                "--features_file",
                file,
            ]
            result = subprocess.run([*line, "--predictions_file", done], capture_output=True, text=True, check=False)
            if result.returncode != 0 or not is_readable(file):
                counts[f"{kind} files {'refused' if result.returncode else 'that the other reader refuses'}"] += 1
                print(file.name, result.returncode, result.stderr.splitlines()[-1])
                continue
            is_same = file.read_bytes() == done.read_bytes()
            counts[f"{kind} files with nothing to fill, and the same bytes" if is_same else f"{kind} files filled"] += 1
            try:
                compare_xliff(file, done, schemas, counts) if kind == "XLIFF" else compare_po(file, done, counts)
            except (AssertionError, etree.XMLSyntaxError, OSError) as error:
                counts["FAULTS"] += 1
                print(file.name, "FAULT:", error)
    print(*(f"{count:,} {what}" for what, count in sorted(counts.items())), sep="\n")


if __name__ == "__main__":
    main()
