"""The commands of the manual's pages for the main jobs, word for word, at toy size."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from conftest import REPO, events, lines_of
from published import edit_json, write_random_model
from sacrebleu.metrics import CHRF
from serving import serving
from toy import Toy, sentence_pairs

SHORT = ["train.max_step=3", "params.maximum_decoding_length=8", "params.beam_width=1"]


def blocks_of(page, language=""):
    blocks = re.findall(r"(?ms)^ *```(\w*)\n(.*?)^ *```", (REPO / "docs" / page).read_text())
    return [text for kind, text in blocks if kind == language]


def follow(toy, page, published=None, short=SHORT):
    """A `published` folder stands in for the hub. Each `init` starts a new project. Returns the commands' results."""
    results = []
    for line in map(str.strip, "".join(blocks_of(page)).splitlines()):
        if echo := re.fullmatch('echo "(.*)" > (.*)', line):
            toy.write(echo[2], [echo[1]])
        if not line.startswith("nmt-train ") or line.endswith(" serve"):
            continue
        words = shlex.split(re.sub(r"--hub \S+", f"--input_dir {published}", line))[1:]
        if "init" in words:
            shutil.rmtree(toy / "en-de", ignore_errors=True)
        results.append(toy.run(" ".join(words), *(short if {"train", "retrain"} & set(words) else [])))
    return results


def write_corpus(toy, name, target="de", seed=1, count=400, form="{}"):
    for side, lines in zip(("en", target), zip(*sentence_pairs(count, seed), strict=True), strict=True):
        toy.write(f"{name}.{side}", map(form.format, lines))


def write_memory(path, seed, count=200):
    units = "".join(
        f'<tu><tuv xml:lang="en"><seg>{source}<ph x="1"/></seg></tuv>'
        f'<tuv xml:lang="de"><seg>{target}<ph x="1"/></seg></tuv></tu>'
        for source, target in sentence_pairs(count, seed)
    )
    path.write_text(f'<tmx version="1.4"><header srclang="en"/><body>{units}</body></tmx>')


def test_from_two_files_to_ctranslate2(toy):
    for seed, name in enumerate(["corpus", "general", "dev", "test"]):
        write_corpus(toy, name, seed=seed, count=400 if seed < 2 else 20)
    write_memory(toy / "client.tmx", 5)
    assert len(follow(toy, "tutorial.md")) == 7
    assert len(lines_of(toy / "new.de")) == 1
    assert (toy / "exported/translate.py").exists()
    assert "max_time: 8h" in (toy / "en-de/config.yml").read_text()


def test_from_html_to_html(toy):
    write_corpus(toy, "strings", form="<b>{}</b>")
    toy.write("page.en", ['sun <a href="x">moon</a>'])
    follow(toy, "real-text.md")
    assert re.findall("<[^>]*>", (toy / "page.de").read_text()) == ['<a href="x">', "</a>"]


def test_a_translators_month(toy):
    write_memory(toy / "client.tmx", 1)
    write_memory(toy / "new.tmx", 2, 50)
    dirty = '<tu><tuv xml:lang="en"><seg>sun rain</seg></tuv><tuv xml:lang="de"><seg>Ã¤ Ã¶</seg></tuv></tu></body>'
    (toy / "client.tmx").write_text((toy / "client.tmx").read_text().replace("</body>", dirty), encoding="utf-16")
    messages = "".join(f'\nmsgid "{en}"\nmsgstr "{de}"\n' for en, de in dict(sentence_pairs(60, 3)).items())
    (toy / "messages.po").write_text(f'msgid ""\nmsgstr "Language: de\\n"\n{messages}')
    (toy / "terms.csv").write_text("English;German\r\nmoon;mund\r\n", encoding="utf-8-sig")
    (toy / "job.xlf").write_text(
        '<xliff version="1.2"><file source-language="en" target-language="de"><body>'
        '<trans-unit id="1"><source>moon <x id="1"/>tree</source></trans-unit></body></file></xliff>'
    )
    short = [*SHORT, "params.maximum_decoding_length=20"]
    *_, published, _, _, comparison = follow(toy, "fine-tuning.md", write_random_model("t5", toy / "hub"), short)
    assert [json.loads(published.stdout)[key] >= 0 for key in ("bleu", "chrf")] == [True, True]
    alone = "--checkpoint_path en-de/start eval --features_file en-de/test.en --labels_file en-de/test.de"
    assert toy.run(alone, "data={source_language: en, target_language: de}").stdout == toy.run(alone).stdout
    assert "run had a glossary" in toy.infer("en-de/run", "moon").stderr
    assert "garbled" in (toy / "en-de/rejected.tsv").read_text()
    assert re.search("<target.*mund.*</target>", (toy / "done.xlf").read_text())
    with serving(toy.command("--config en-de-2/config.yml serve", *short), toy.folder) as server:
        assert "mund" in server.post(q="moon")["translatedText"].lower()

    old, new = (set(lines_of(toy / name / "train.en")) for name in ("en-de", "en-de-2"))
    assert len(new - old) > 30
    assert len(old - new) < 5
    assert lines_of(toy / "en-de-2/test.de") == lines_of(toy / "en-de/test.de")
    assert not new & set(lines_of(toy / "en-de/test.en"))
    untagged = [
        [re.sub("｟.*?｠", "", line) for line in lines_of(toy / f"en-de-2/test.de{end}")]
        for end in ("", ".before", ".after")
    ]
    printed = re.search(r"chrF  (\S+) for en-de, and (\S+) for en-de-2", comparison.stdout).groups()
    expected = [CHRF().corpus_score(lines, untagged[:1]).score for lines in untagged[1:]]
    assert list(map(float, printed)) == pytest.approx(expected, abs=0.1)
    assert toy.run("retrain en-de new.tmx", *short).stdout == comparison.stdout
    (toy / "new.tmx").write_text((toy / "new.tmx").read_text().replace("baum", "raum"))
    assert "has other text" in toy.run("retrain en-de new.tmx", status=2).stderr

    moved = Toy(shutil.move(toy.folder, toy.folder.with_suffix(".moved")))
    for config in ("en-de-2/config.yml", "en-de-2/run/config.yml"):
        assert "mund" in moved.run(f"--config {config} infer --features_file -", *short, input="moon").stdout.lower()


def test_a_model_from_a_hurried_run_gets_dropout_and_its_folder_may_be_a_dot(toy):
    write_corpus(toy, "corpus")
    write_corpus(toy, "new", seed=2, count=50)
    toy.run("init corpus.en corpus.de")
    toy.run("--config en-de/config.yml train", *SHORT, "model.dropout=0")
    subprocess.run(toy.command("retrain . ../new.en ../new.de", *SHORT), cwd=toy / "en-de", check=True)
    assert "\ndropout: 0.1" in re.sub("(?m)^ +", "", (toy / "en-de-2/run/ckpt-3/model.yml").read_text())


def test_retrain_says_when_nothing_is_learnt(toy):
    write_corpus(toy, "corpus")
    write_corpus(toy, "new", seed=2, count=50)
    toy.run("init corpus.en corpus.de")
    toy.run("--config en-de/config.yml train", *SHORT, "train.max_step=150")
    ruinous = "params={learning_rate: 1, decay_type: null, decay_params: null}"
    toy.write("copies.tsv", [f"{line}\t{line}" for line in lines_of(toy / "new.en")])
    refusal = toy.run("retrain en-de copies.tsv", status=2).stderr
    assert ("leaves no pair of the new text" in refusal, list(toy.folder.glob("en-de-*"))) == (True, [])
    log = toy.run("retrain en-de new.de new.en", *SHORT, ruinous).stderr
    assert len(set(lines_of(toy / "new.en")) & set(lines_of(toy / "en-de-2/train.en"))) > 40
    assert "'en-de-2' translates with the old model" in log


def test_retrain_takes_corrections_and_its_folder_stands_alone(toy):
    write_corpus(toy, "corpus")
    toy.run("init corpus.en corpus.de")
    toy.run("--config en-de/config.yml train", *SHORT)
    old = list(zip(lines_of(toy / "en-de/train.en"), lines_of(toy / "en-de/train.de"), strict=True))
    corrected = (old[0][0], " ".join(reversed(old[0][1].split())))
    toy.write("new.tsv", map("\t".join, [corrected, old[1]]))
    log = toy.run("retrain en-de new.tsv --no_cleaning", *SHORT).stderr
    new = set(zip(lines_of(toy / "en-de-2/train.en"), lines_of(toy / "en-de-2/train.de"), strict=True))
    assert (new - set(old), set(old) - new) == ({corrected}, {old[0]})
    assert "1 old pair whose source" in log

    before = toy.infer("en-de/run", "sun moon").stdout
    shutil.rmtree(toy / "en-de")
    assert toy.infer("en-de-2/start", "sun moon").stdout == before
    toy.run("--config en-de-2/config.yml --model_dir second train", *SHORT)


def test_subwords_are_for_the_new_script_and_retrain_keeps_a_general_set_of_other_languages(toy):
    def write_terse_corpus(name, seed, count):
        sources = [source for source, _ in sentence_pairs(count, seed)]
        toy.write(f"{name}.en", (f"{line} {line}" for line in sources))
        toy.write(
            f"{name}.zh", ("".join(chr(0x4E00 + sum(map(ord, word))) for word in line.split()) for line in sources)
        )

    write_terse_corpus("corpus", 1, 400)
    write_terse_corpus("new", 2, 30)
    write_corpus(toy, "news", count=5)
    model = write_random_model("t5", toy / "hub")
    requests = {"translation_en_to_de": {"prefix": "translate English to German: "}}
    edit_json(model / "config.json", task_specific_params=requests)
    log = toy.run(f"init corpus.zh corpus.en --no_cleaning --checkpoint_path {model} --general news.en news.de").stderr
    assert re.search(r"Learnt \d+ subwords for the sources", log)
    toy.run("--config zh-en/config.yml train", *SHORT)
    toy.run("retrain zh-en new.zh new.en --no_cleaning", *SHORT)
    assert lines_of(toy / "zh-en-2/general.target") == lines_of(toy / "news.de")
    assert 'features_prefix: "translate English to German:"' in (toy / "zh-en-2/config.yml").read_text()


def test_a_project_goes_on_in_another_place_as_if_it_had_stayed(toy):
    write_corpus(toy, "corpus", "am")
    toy.write(
        "corpus.am",
        ["".join(chr(0x1200 + ord(c)) if c.isalpha() else c for c in line) for line in lines_of(toy / "corpus.am")],
    )
    for side in ("en", "am"):
        toy.write(f"news.{side}", lines_of(toy / f"corpus.{side}")[:5])
    model = write_random_model("nllb", toy / "hub")
    toy.run(f"init corpus.en corpus.am --checkpoint_path {model} --memory 6GiB --general news.en news.am")
    steady = [*SHORT, "params={decay_type: Constant}", "train.save_summary_steps=1"]
    toy.run("--config en-am/config.yml --model_dir unbroken train", *steady, "train.max_step=6")
    toy.run("--config en-am/config.yml train", *steady)

    (toy / "elsewhere").mkdir()
    moved = Toy(toy / "elsewhere")
    shutil.copytree(toy / "en-am", moved / "en-am", copy_function=shutil.copy)
    shutil.rmtree(toy / "en-am")
    moved.run("--config en-am/run/config.yml train", "train.max_step=4")
    moved.run("--config en-am/config.yml --checkpoint_path en-am/start train", *steady, "train.max_step=5")
    log = toy.run("--config elsewhere/en-am/config.yml train", *steady, "train.max_step=6").stderr
    assert not (toy / "en-am").exists()
    losses = [[event["loss"] for event in events(run, "train")] for run in (toy / "unbroken", moved / "en-am/run")]
    assert losses[0] == losses[1]
    assert " --model_dir elsewhere/en-am/run infer " in log


def test_an_engineers_project(toy):
    shutil.copytree(REPO / "tests/fixtures/opennmt-tf", toy.folder, dirs_exist_ok=True)
    for side in ("src", "tgt"):
        toy.write(f"train.{side}", lines_of(REPO / f"data/train.{side}")[:400])
    translations, *_ = follow(toy, "opennmt.md", short=["train.max_step=602"])
    assert translations.stdout == (toy / "last.hyp").read_text()

    scored = "data={eval_features_file: test.src, eval_labels_file: test.tgt}"
    going_on = "--config config.yml --auto_config --checkpoint_path run train --continue_from_checkpoint --with_eval"
    for seed in (1, 2, 3):
        toy.run(f"{going_on} --model_dir seed-{seed} --seed {seed}", scored, "train.max_step=603")
    assert "mean of 3 seeds" in toy.run("compare seed-1 seed-2 seed-3").stdout

    toy.run("init train.tgt train.src --output_dir back")
    toy.run("--config back/config.yml train", *SHORT)
    toy.run(
        "--model_dir back/run infer --features_file update.tgt --predictions_file made.src", "params.sampling_topp=0.9"
    )
    mixed = "data={train_features_file: [train.src, made.src], train_labels_file: [train.tgt, update.tgt]}"
    toy.run(f"{going_on} --model_dir mixed", scored, mixed, "train.max_step=603")
    toy.run("--model_dir mixed export --output_dir exported")
    script = [sys.executable, toy / "exported/translate.py"]
    deployed = subprocess.check_output(script, input=(toy / "test.src").read_text(), text=True)
    assert deployed == toy.run("--model_dir mixed infer --features_file test.src").stdout


def test_adding_languages(toy):
    for name, target in [("corpus", "gsw"), ("corpus", "de"), ("other", "fr")]:
        write_corpus(toy, name, target)
    toy.write("my.yml", ["data: {train_features_file: corpus.en, train_labels_file: corpus.gsw}"])
    results = follow(toy, "languages.md", write_random_model("nllb", toy / "hub"))
    for folder in ("en-gsw/start", "small"):
        assert "gsw_Latn" in next((toy / folder).glob("ckpt-*/shared_vocabulary.json")).read_text()
    assert "<2fr>" in (toy / results[-1].stdout.split()[2]).read_text()
    units = "".join(
        f'<tu><tuv xml:lang="en"><seg>{en}</seg></tuv><tuv xml:lang="de"><seg>{de}</seg></tuv>'
        f'<tuv xml:lang="fr"><seg>{de[::-1]}</seg></tuv></tu>'
        for en, de in sentence_pairs(300, 1)
    )
    (toy / "all.tmx").write_text(f'<tmx version="1.4"><header srclang="en"/><body>{units}</body></tmx>')
    toy.run("init all.tmx --source_language EN --target_language DE,FR --output_dir capitals")
    assert "<2fr>" in (toy / "capitals/config.yml").read_text()
