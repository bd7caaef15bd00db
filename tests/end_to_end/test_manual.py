"""The commands of the manual's pages for the main jobs, word for word, at toy size."""

import re
import shlex
import shutil

import transformers
from conftest import REPO, lines_of
from published import write_random_model
from toy import sentence_pairs

SHORT = ["train.max_step=3", "params.maximum_decoding_length=8", "params.beam_width=1"]


def blocks_of(page, language=""):
    blocks = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", (REPO / "docs" / page).read_text())
    return [text for kind, text in blocks if kind == language]


def follow(toy, page, published=None):
    """A `published` folder stands in for the hub. Each `init` starts a new project. Returns the commands' results."""
    results = []
    for line in "".join(blocks_of(page)).splitlines():
        if echo := re.fullmatch('echo "(.*)" > (.*)', line):
            toy.write(echo[2], [echo[1]])
        if not line.startswith("nmt-train "):
            continue
        words = shlex.split(re.sub(r"--hub \S+", f"--input_dir {published}", line))[1:]
        if "init" in words:
            shutil.rmtree(toy / "en-de", ignore_errors=True)
        results.append(toy.run(" ".join(words), *(SHORT if "train" in words else [])))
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


def test_from_a_published_model_to_transformers(toy):
    (toy / "configs").symlink_to(REPO / "configs")
    write_corpus(toy, "corpus")
    write_corpus(toy, "news", count=10)
    write_memory(toy / "client.tmx", 1)
    write_memory(toy / "held-out.tmx", 2, 10)
    (toy / "client.yml").write_text(blocks_of("fine-tuning.md", "yaml")[0])
    results = follow(toy, "fine-tuning.md", write_random_model("t5", toy / "hub"))
    assert results[2].args[-len(results[1].stdout.split()) - 3 : -4] == results[1].stdout.split()[1:]
    assert transformers.AutoModelForSeq2SeqLM.from_pretrained(toy / "adapted").config.model_type == "t5"
    assert (toy / "client-en-de/model.bin").exists()


def test_adding_languages(toy):
    for name, target in [("corpus", "gsw"), ("corpus", "de"), ("other", "fr")]:
        write_corpus(toy, name, target)
    toy.write("my.yml", ["data: {train_features_file: corpus.en, train_labels_file: corpus.gsw}"])
    results = follow(toy, "languages.md", write_random_model("nllb", toy / "hub"))
    for folder in ("en-gsw/start", "small"):
        assert "gsw_Latn" in next((toy / folder).glob("ckpt-*/shared_vocabulary.json")).read_text()
    assert "<2fr>" in (toy / results[-1].stdout.split()[2]).read_text()
