"""Which pair of languages a glossary and a memory are for, with a model of several."""

import json

import pytest
from conftest import run
from published import edit_json, write_random_model
from toy import Toy

GERMAN = "data={source_language: en, target_language: de}"
SHORT = "params={maximum_decoding_length: 12, beam_width: 1}"
FILE = """<file source-language="en" target-language="{}"><body>
<trans-unit id="1"><source>A dog runs.</source></trans-unit></body></file>"""


@pytest.fixture(scope="module")
def t5(tmp_path_factory):
    toy = Toy(tmp_path_factory.mktemp("t5"))
    folder = write_random_model("t5", toy / "hub")
    requests = {
        f"translation_en_to_{code}": {"prefix": f"translate English to {name}: "}
        for code, name in [("de", "German"), ("fr", "French")]
    }
    edit_json(folder / "config.json", task_specific_params=requests)
    run("import", "--input_dir", folder, "--output_dir", toy / "general")
    toy.write("memory.tsv", ["A dog runs.\tFrom the memory."])
    toy.write("terms.tsv", ["dog\thound"])
    return toy


def fill(toy, targets, options, *settings):
    """Whether each part has the memory's translation, and the log."""
    (toy / "job.xlf").write_text(f'<xliff version="1.2">{"".join(map(FILE.format, targets))}</xliff>')
    result = toy.run(f"--model_dir general infer --features_file job.xlf {options}", SHORT, *settings)
    return ["From the memory." in part for part in result.stdout.split("<file ")[1:]], result.stderr


def test_a_model_without_a_usual_pair_takes_the_files(t5):
    assert fill(t5, ["fr"], "--translation_memory memory.tsv")[0] == [True]
    assert fill(t5, ["de"], "", "infer.translation_memory=memory.tsv")[0] == [True]


def test_an_option_follows_the_file_and_a_key_the_configuration(t5):
    assert fill(t5, ["fr"], "--translation_memory memory.tsv", GERMAN)[0] == [True]
    for targets, expected in [(["fr"], [False]), (["fr", "de"], [False, True])]:
        matches, log = fill(t5, targets, "", GERMAN, "infer.translation_memory=memory.tsv")
        assert matches == expected
        assert "the memory is for other languages, so it is not used from en to fr" in log


def test_the_server_asks_which_pair_is_meant(t5):
    log = t5.run("--model_dir general serve --port 0 --glossary terms.tsv", status=2).stderr
    assert "a glossary is for one pair. Say which, as in: --set data.source_language=en" in log


def test_a_typed_request_for_another_language_gets_no_terms(t5):
    settings = "infer={glossary: terms.tsv, output_format: jsonl}"
    lines = t5.infer("general", "A dog runs.\ntranslate English to French: A dog runs.", GERMAN, SHORT, settings).stdout
    assert [len(json.loads(line)["terms"]) for line in lines.splitlines()] == [1, 0]
