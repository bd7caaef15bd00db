"""Our packages in the real Argos Translate, in two of its versions."""

import json
import sys
import types
import zipfile
from pathlib import Path

import ctranslate2
import pytest
from conftest import lines_of
from deployed import SOURCES, Deployed, export

LANGUAGES = "data={source_language: en, target_language: nb}"
SPLITTER = {"stanza/resources.json": b"{}", "stanza/en/tokenize/ewt.pt": bytes(range(256))}


def stanza_pipeline(lang, dir, **_):
    """Stanza needs PyTorch. This checks that the package has its files, and takes each line as one sentence."""
    assert (Path(dir) / lang / "tokenize/ewt.pt").read_bytes() == SPLITTER["stanza/en/tokenize/ewt.pt"]
    return lambda text: types.SimpleNamespace(sentences=[types.SimpleNamespace(text=text)])


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a package into that version of Argos Translate. Returns the package, and a function that translates."""

    def install(version, file):
        for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"):
            monkeypatch.setenv(name, str(tmp_path / version / name))
        minisbd = types.SimpleNamespace(  # The real one downloads its models.
            SBDetect=lambda *_, **__: types.SimpleNamespace(sentences=lambda text: text.split(" | ")),
            models=types.SimpleNamespace(list_models=lambda: ["en"]),
        )
        monkeypatch.setitem(sys.modules, "minisbd", minisbd)
        monkeypatch.setitem(sys.modules, "stanza", types.SimpleNamespace(Pipeline=stanza_pipeline))
        for name in [name for name in sys.modules if name.startswith("argostranslate")]:
            del sys.modules[name]
        if version == "1.9.6":
            monkeypatch.syspath_prepend(Path(sys.prefix) / "aside")
        from argostranslate import package, translate

        assert (Path(package.__file__).parents[1] / f"argostranslate-{version}.dist-info").is_dir()
        package.install_from_path(file)
        (installed,) = package.get_installed_packages()
        return installed, lambda text: translate.translate(text, "en", "nb")

    return install


def write_package_with_splitter(file):
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in SPLITTER.items():
            archive.writestr(f"en_de/{name}", content)


def test_a_model_with_byte_pieces_runs_in_the_version_that_it_names(trained, tmp_path, install):
    assert "needs Argos Translate 1.11" in export(trained, tmp_path / "out", "argos", "--set", LANGUAGES).stderr
    installed, translate = install("1.11.0", tmp_path / "out/translate-en_nb.argosmodel")
    assert (installed.from_name, installed.to_name, installed.argos_version) == (
        "English",
        "Norwegian Bokmål",
        "1.11.0",
    )
    export(trained, tmp_path / "int8", "ctranslate2_int8")
    deployed = Deployed(tmp_path / "int8")
    for line in SOURCES[:20]:
        assert [translate(line)] == deployed.translate([line], beam_size=4, length_penalty=0.2)
    pieces = installed.tokenizer.encode("猫 ½")
    assert "<0xE7>" in pieces
    assert set(pieces) <= set(json.loads((installed.package_path / "model/shared_vocabulary.json").read_text()))
    assert installed.tokenizer.decode(pieces) == "猫 ½"


@pytest.mark.parametrize("version", ["1.9.6", "1.11.0"])
def test_a_package_with_a_splitter_two_tokenizers_and_a_prefix_runs_in_both(toy, install, version):
    recipe = ["data.subwords={byte_fallback: false, shared: false}", "data.train_features_prefix=<2nb>", LANGUAGES]
    # Until it is sure of itself, since Argos has int8 arithmetic and another length penalty.
    schedule = "params={decay_type: WarmupHoldDecay, decay_params: {warmup_steps: 20}}"
    toy.train(*recipe, schedule, "infer.features_prefix=<2nb>", "train.max_step=600")
    write_package_with_splitter(toy / "other.argosmodel")
    toy.run("--model_dir run export --output_dir out --format argos --sentence_splitter other.argosmodel")
    installed, translate = install(version, toy / "out/translate-en_nb.argosmodel")
    assert installed.argos_version == "1.9.0"
    toy.run("import --input_dir out/translate-en_nb.argosmodel --output_dir back")
    sources = lines_of(toy / "valid.en")
    ours = toy.infer("back", "\n".join(sources), "params={beam_width: 4, length_penalty: 0.2}").stdout.splitlines()
    assert len(set(ours)) > 5
    assert sum(translate(source).strip() == line for source, line in zip(sources, ours, strict=True)) >= 8


def test_both_prefixes_are_built_in_and_neither_is_printed(toy, install):
    prefixes = "features_prefix: eng_Latn, labels_prefix: nob_Latn"
    toy.train(f"data={{{prefixes.replace('features', 'train_features').replace('labels', 'train_labels')}}}",
              f"infer={{{prefixes}}}", LANGUAGES, "train.max_step=100")  # fmt: skip
    toy.run("--model_dir run export --output_dir out --format argos")
    installed, translate = install("1.11.0", toy / "out/translate-en_nb.argosmodel")
    translation = translate("sun moon star | rain wind snow")
    assert len(translation.split()) > 1
    assert "Latn" not in translation
    pieces = [installed.tokenizer.encode(text) for text in ("sun moon", "sonne mond")]
    translator = ctranslate2.Translator(str(installed.package_path / "model"), compute_type="float32")
    theirs = -sum(translator.score_batch([pieces[0]], [["nob_Latn", *pieces[1]]])[0].log_probs)
    assert toy.score("run", "sun moon", "sonne mond") == pytest.approx(theirs, abs=0.05)
    for name in ("out", "out/translate-en_nb.argosmodel"):
        toy.run(f"import --input_dir {name} --output_dir back{len(name)}")
        assert toy.score(f"back{len(name)}", "sun moon", "sonne mond") == pytest.approx(theirs, abs=1e-3)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("data.train_features_prefix=sun and moon", "only one token before a source"),
        ("data.train_labels_prefix=sonne und mond", "only with one tag"),
        ("data.train_features_prefix=<bt>", "Set infer.features_prefix"),
    ],
)
def test_a_prefix_that_a_package_cant_hold_is_refused(toy, setting, cause):
    given = [] if "<bt>" in setting else [setting.replace("data.train_", "infer.")]
    toy.train(setting, *given, LANGUAGES)
    assert cause in toy.run("--model_dir run export --output_dir out --format argos", status=2).stderr
    assert not (toy / "out").exists()


def test_a_package_for_one_of_several_languages_gets_that_languages_tag(toy):
    files = "train_features_file: [train.en, train.en], train_labels_file: [train.de, train.de]"
    toy.train(f"data={{{files}, train_features_prefix: [<2de>, <2nb>], eval_features_prefix: <2de>}}")
    words = "--model_dir run export --output_dir out --format argos"
    assert "infer.features_prefix='<2nb>'" in toy.run(words, LANGUAGES, "infer.features_prefix=<2de>", status=2).stderr
    toy.run(words, LANGUAGES)
    config = zipfile.Path(toy / "out/translate-en_nb.argosmodel", "translate-en_nb/model/config.json")
    assert json.loads(config.read_text())["bos_token"] == "<2nb>"


def test_import_and_export_carry_all_of_a_package(toy):
    toy.train("data.subwords.shared=false", "data.train_labels_prefix=<2nb>", "infer.labels_prefix=<2nb>", LANGUAGES)
    write_package_with_splitter(toy / "other.argosmodel")
    toy.run("--model_dir run export --output_dir first --format argos --sentence_splitter other.argosmodel")
    toy.run("import --input_dir first/translate-en_nb.argosmodel --output_dir imported")
    toy.train(
        "model_dir=tuned",
        "data={subwords: null, train_labels_prefix: <2nb>, eval_labels_prefix: <2nb>}",
        LANGUAGES,
        options="--checkpoint_path imported",
    )
    toy.run("--model_dir tuned export --output_dir second --format argos")
    first, second = (
        zipfile.Path(toy / name / "translate-en_nb.argosmodel", "translate-en_nb/") for name in ("first", "second")
    )
    for name, content in SPLITTER.items():
        assert (second / name).read_bytes() == content
    for name in ("sentencepiece.model", "target.model"):
        assert (second / name).read_bytes() == (first / name).read_bytes()
    assert json.loads((second / "metadata.json").read_text())["target_prefix"] == "<2nb>"

    toy.write("train.nb", lines_of(toy / "train.de"))
    assert "translates from en to nb" in toy.run("init train.nb train.en --checkpoint_path imported").stderr
