"""Measures what a glossary and a translation memory do for a model of LibreOffice's help pages.

The text goes in and comes out as raw HTML. Terms, matches and scores are found here, without the program's own code.
It needs the tests' Python.
"""

import argparse
import random
import re
import statistics
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import sacrebleu  # type: ignore[import-not-found]
from workloads import BINARY, nmt, run, without_tags, write

Entry = tuple[str, str]

# A term, a translation that the help pages don't use, and the stem of the one that they do.
CONTRADICTING_ROWS = """
toolbar,Werkzeugband,symbolleist document,Schriftstück,dokument page,Blattseite,seite style,Stilmuster,vorlage
dialog,Eingabemaske,dialog file,Akte,datei cell,Kästchen,zelle color,Farbton,farbe image,Abbild,bild
button,Knopf,schaltfläche paragraph,Textblock,absatz formula,Rechenvorschrift,formel server,Dienstrechner,server
user,Anwender,benutzer password,Losung,kennwort|passwort database,Datenspeicher,datenbank slide,Dia,folie
footer,Fußleiste,fußzeile mouse,Zeigegerät,maus probability,Eintrittschance,wahrscheinlichkeit
language,Mundart,sprache event,Vorfall,ereignis table,Tafel,tabelle object,Gegenstand,objekt
distribution,Streumuster,verteilung parameter,Kenngröße,parameter property,Merkmal,eigenschaft
function,Routine,funktion width,Spannweite,breite menu,Auswahlliste,menü
"""
CONTRADICTING = [row.split(",") for row in CONTRADICTING_ROWS.split()]
# A word of a source, what it is changed to, and a pattern that the translation then needs.
NEGATED = r"\b(nicht|kein)"
CHANGES = {
    "Negated": [("is", "is not", NEGATED), ("are", "are not", NEGATED), ("can", "cannot", NEGATED)],
    "Another word": [
        ("left", "right", "recht"), ("right", "left", "link"), ("first", "last", "letzt"), ("last", "first", "erste"),
        ("row", "column", "spalte"), ("column", "row", "zeile"), ("horizontal", "vertical", "vertikal"),
    ],
}  # fmt: skip
BANDS = {"Under 50%": (0, 0.5), "50 to 69%": (0.5, 0.7), "70 to 84%": (0.7, 0.85), "85% or more": (0.85, 2)}


def lines_of(file: Path) -> list[str]:
    return file.read_text().split("\n")[:-1]


def words(line: str) -> list[str]:
    return re.findall(r"[^\W\d_]+(?:-[^\W\d_]+)*", line)


def lexicon(sources: list[list[str]], targets: list[list[str]]) -> dict[Entry, float]:
    """IBM Model 1: how likely a source word is to be translated by a target word."""
    likely: dict[Entry, float] = defaultdict(lambda: 1.0)
    for _ in range(4):
        counts: dict[Entry, float] = defaultdict(float)
        totals: dict[str, float] = defaultdict(lambda: 1.0)
        for source, target in zip(sources, targets, strict=True):
            for translation in target:
                shares = [(word, likely[word, translation]) for word in ["", *source]]
                whole = sum(share for _, share in shares)
                for word, share in shares:
                    counts[word, translation] += share / whole
                    totals[word] += share / whole
        likely = {pair: count / totals[pair[0]] for pair, count in counts.items()}
    return likely


class Corpus:
    def __init__(self, folder: Path, held_out: str) -> None:
        self.folder = folder
        self.raw = lines_of(folder / f"{held_out}.en")
        self.sources, self.references = without_tags(self.raw), without_tags(lines_of(folder / f"{held_out}.de"))
        self.training = [without_tags(lines_of(folder / f"train.{side}")) for side in ("en", "de")]

    def rare_terms(self) -> list[list[Entry]]:
        """For each line, words that are each other's likeliest, where training has the translation under 20 times."""
        english, german = (
            [words(line.lower()) for line in own + more]
            for own, more in zip((self.sources, self.references), self.training, strict=True)
        )
        forward, backward = lexicon(english, german), lexicon(german, english)
        counts = Counter(word for line in german[len(self.sources) :] for word in line)
        terms = []
        for source, reference in zip(map(words, self.sources), map(words, self.references), strict=True):
            scores = {
                (a, b): forward[a.lower(), b.lower()] * backward[b.lower(), a.lower()]
                for a in source
                for b in reference
            }
            terms.append(
                [
                    (a, b)
                    for (a, b), score in scores.items()
                    if score > 0.02
                    and counts[b.lower()] < 20
                    and min(len(a), len(b)) > 3
                    and source.count(a) == reference.count(b)
                    and all(score > other for (x, y), other in scores.items() if (x == a) != (y == b))
                ]
            )
        return terms

    def bleu(self, translations: list[str], lines: list[int]) -> float:
        return float(
            sacrebleu.corpus_bleu([translations[i] for i in lines], [[self.references[i] for i in lines]]).score
        )


def translate(model: list[str], scratch: Path, lines: list[str], *options: object) -> list[str]:
    return without_tags(
        nmt(*model, "infer", "--features_file", write(scratch / "sources", lines), *options).split("\n")[:-1]
    )


def glossary_file(scratch: Path, entries: list[Entry]) -> Path:
    return write(scratch / "glossary.tsv", ["en\tde", *("\t".join(entry) for entry in entries)])


def apart(corpus: Corpus, terms: list[list[Entry]]) -> list[list[int]]:
    """Groups of lines that can share a glossary, since none has a word that is only another's term."""

    def disturbs(one: int, other: int) -> bool:
        return any(
            entry not in terms[other] and entry[0].lower()[:-1] in corpus.sources[other].lower() for entry in terms[one]
        )

    groups: list[list[int]] = []
    for line in (line for line, own in enumerate(terms) if own):
        free = [group for group in groups if not any(disturbs(line, each) or disturbs(each, line) for each in group)]
        free[0].append(line) if free else groups.append([line])
    return groups


def measure_rare_terms(corpus: Corpus, model: list[str], scratch: Path, plain: list[str]) -> None:
    terms = corpus.rare_terms()
    guided = list(plain)
    for group in apart(corpus, terms):
        glossary = glossary_file(scratch, [entry for line in group for entry in terms[line]])
        for line, text in zip(
            group, translate(model, scratch, [corpus.raw[i] for i in group], "--glossary", glossary), strict=True
        ):
            guided[line] = text
    lines = [line for line, own in enumerate(terms) if own]
    for name, translations in (("without", plain), ("with", guided)):
        came_out = [term.lower() in translations[line].lower() for line in lines for _, term in terms[line]]
        print(
            f"{len(came_out)} rare terms in {len(lines)} lines, {name} a glossary: "
            f"{100 * statistics.mean(came_out):.1f}% come out. BLEU is {corpus.bleu(translations, lines):.2f} there."
        )


def measure_contradicting_terms(corpus: Corpus, model: list[str], scratch: Path, shown: int) -> None:
    glossary = glossary_file(scratch, [(term, new) for term, new, _ in CONTRADICTING])
    translations = translate(model, scratch, corpus.raw, "--glossary", glossary)
    came_out, beside, lines = [], 0, set()
    for line, (source, translation) in enumerate(zip(corpus.sources, translations, strict=True)):
        for term, new, old in CONTRADICTING:
            if re.search(rf"(?<![\w.])({term}s?|{term[:-1]}ies)\b(?!\.\w)", source, re.IGNORECASE):
                lines.add(line)
                # A plural may have an umlaut.
                stem = new.lower().replace("a", "[aä]").replace("o", "[oö]").replace("u", "[uü]")
                rest, count = re.subn(stem, "", translation.lower())
                came_out.append(count > 0)
                beside += bool(re.search(old, rest))
    print(
        f"{len(came_out)} contradicting terms in {len(lines)} lines: {100 * statistics.mean(came_out):.1f}% come out. "
        f"For {beside}, the line also has the old word's stem."
    )
    for line in random.Random(1).sample(sorted(lines), shown):
        print(f"  {corpus.sources[line]}\n  > {translations[line]}")


def match_words(line: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", line.lower())


def closeness(one: list[str], other: list[str]) -> float:
    row = list(range(len(other) + 1))
    for i, word in enumerate(one):
        above, row = row, [i + 1]
        for j, theirs in enumerate(other):
            row.append(min(row[j] + 1, above[j + 1] + 1, above[j] + (word != theirs)))
    return 1 - row[-1] / max(len(one), len(other), 1)


def best_matches(corpus: Corpus) -> list[tuple[float, int]]:
    """Exhaustive, but for the units that share too few words to reach 50%."""
    units = [match_words(line) for line in corpus.training[0]]
    best = []
    for line in map(match_words, corpus.sources):
        known = set(line).__contains__
        near = (i for i, unit in enumerate(units) if 2 * sum(map(known, unit)) >= max(len(line), len(unit), 1))
        best.append(max(((closeness(line, units[i]), i) for i in near), default=(0, 0)))
    return best


def measure_matches(corpus: Corpus, model: list[str], scratch: Path, plain: list[str]) -> None:
    memory = [corpus.folder / f"train.{side}" for side in ("en", "de")]
    helped = translate(model, scratch, corpus.raw, "--translation_memory", *memory)
    best = best_matches(corpus)
    alone = [corpus.training[1][unit] for _, unit in best]
    print("| Match | Lines | Without | With the memory | The match alone |\n|---|---|---|---|---|")
    for name, (low, high) in {**BANDS, "70% or more": (0.7, 2), "All": (0, 2)}.items():
        lines = [line for line, (near, _) in enumerate(best) if low <= near + 1e-9 < high]
        scores = " | ".join(f"{corpus.bleu(each, lines):.2f}" for each in (plain, helped, alone))
        print(f"| {name} | {len(lines)} | {scores} |")


def measure_changed_lines(corpus: Corpus, model: list[str], scratch: Path) -> None:
    """Training lines with one word changed, whose originals are the memory."""
    pairs = [
        pair for pair in zip(*corpus.training, strict=True) if 7 < len(pair[0].split()) < 22 and ". " not in pair[0]
    ]
    print("| Change | Lines | Missed without the memory | With it |\n|---|---|---|---|")
    for name, changes in CHANGES.items():
        cases = []
        for old, new, needed in changes:
            suited = [pair for pair in pairs if pair[0].count(f" {old} ") == 1 and not re.search(needed, pair[1], re.I)]
            cases += [(pair[0].replace(f" {old} ", f" {new} "), pair, needed) for pair in suited[:50]]
        memory = write(scratch / "originals.tsv", ["\t".join(pair) for _, pair, _ in cases])
        missed = []
        for options in ([], ["--translation_memory", str(memory)]):
            lines = translate(model, scratch, [source for source, _, _ in cases], *options)
            missed.append(sum(not re.search(case[2], line, re.I) for case, line in zip(cases, lines, strict=True)))
        print(f"| {name} | {len(cases)} | {missed[0]} | {missed[1]} |")


def large_files(corpus: Corpus, scratch: Path) -> tuple[Path, Path]:
    """The rarer words of the training text, and phrases; and its pairs with up to half of their words changed."""
    draws = random.Random(1)
    counts = Counter(word for line in corpus.training[0] for word in words(line.lower()))
    english = [word for word, count in counts.items() if len(word) > 3 and count < 50]
    german = sorted({word for line in corpus.training[1] for word in words(line) if len(word) > 3})
    entries = {term: draws.choice(german) for term in english[::4]}
    while len(entries) < 50_000:
        entries[" ".join(draws.sample(english, 2))] = draws.choice(german)
    running = [word for line in corpus.training[0] for word in line.split()]
    pairs = list(zip(*corpus.training, strict=True))
    rows = []
    for i in range(1_000_000):
        source, target = pairs[i % len(pairs)]
        share = 0 if i < len(pairs) else draws.uniform(0.1, 0.5)
        changed = (draws.choice(running) if draws.random() < share else word for word in source.split())
        rows.append(f"{' '.join(changed)}\t{' '.join(target.split())}")
    return glossary_file(scratch, list(entries.items())), write(scratch / "memory.tsv", rows)


def measure_speed(corpus: Corpus, model: list[str], scratch: Path) -> None:
    glossary, memory = large_files(corpus, scratch)
    sources = write(scratch / "sources", corpus.raw * 4)
    kinds = {"Neither": [], "Glossary": ["--glossary", glossary], "Memory": ["--translation_memory", memory]}
    kinds["Both"] = kinds["Glossary"] + kinds["Memory"]
    rates = defaultdict(list)
    for _ in range(3):
        for name, options in kinds.items():
            command = [
                BINARY,
                "--device",
                "cpu",
                *model,
                "infer",
                "--features_file",
                sources,
                "--log_prediction_time",
                *options,
            ]
            log = run(list(map(str, command))).stderr
            rates[name].append(float(re.findall(r"([\d.]+) lines a second", log)[0]))
    print(*re.findall("(?:Memory|Glossary|Matches):.*", log), sep="\n")
    for name, own in rates.items():
        longer = statistics.median(a / b for a, b in zip(rates["Neither"], own, strict=True)) - 1
        print(f"{name}: {statistics.median(own):.0f} lines a second, {100 * longer:+.0f}% time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path, help="a folder that init has made of the help pages")
    parser.add_argument("model", help="a model's folder")
    parser.add_argument("parts", nargs="+", choices=["rare", "contradicting", "matches", "changes", "speed"])
    parser.add_argument("--held-out", default="test", choices=["valid", "test"])
    parser.add_argument("--show", type=int, default=0, help="so many lines with contradicting terms")
    parser.add_argument("--set", nargs="*", default=[], help="more settings for nmt-train")
    options = parser.parse_args()
    corpus = Corpus(options.project, options.held_out)
    languages = "data={source_language: en, target_language: de}"
    model = ["--checkpoint_path", options.model, "--set", "train.precision=auto", languages, *options.set]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        plain = translate(model, scratch, corpus.raw)
        print(f"BLEU without a glossary or a memory: {corpus.bleu(plain, list(range(len(plain)))):.2f}")
        if "rare" in options.parts:
            measure_rare_terms(corpus, model, scratch, plain)
        if "contradicting" in options.parts:
            measure_contradicting_terms(corpus, model, scratch, options.show)
        if "matches" in options.parts:
            measure_matches(corpus, model, scratch, plain)
        if "changes" in options.parts:
            measure_changed_lines(corpus, model, scratch)
        if "speed" in options.parts:
            measure_speed(corpus, model, scratch)


if __name__ == "__main__":
    main()
