"""The exported translate.py, on the table of lines with which tests/text/line_encoder_test.cc tests the program."""

import json
import re
import runpy
from types import SimpleNamespace

import pytest
from conftest import REPO
from toy import Toy

TABLE = json.loads((REPO / "tests/fixtures/lines.json").read_text())


class Recorder:
    """In place of CTranslate2. It keeps the tokens that it is given."""

    def translate_batch(self, sources, **options):
        self.sources = sources
        return [SimpleNamespace(hypotheses=[["a"]]) for _ in sources]


@pytest.fixture(scope="module")
def translator(tmp_path_factory):
    toy = Toy(tmp_path_factory.mktemp("script"))
    toy.write("text", [TABLE["alphabet"], *(sentence for row in TABLE["lines"] for sentence in row["sentences"])])
    (toy / "table.yml").write_text(json.dumps(TABLE["config"]))
    files = "data={train_features_file: [text, text], train_labels_file: [text, text]}"
    toy.run("--config toy.yml table.yml train", files, "train.max_step=1")
    toy.run("--model_dir run export --output_dir out")
    translator = runpy.run_path(toy / "out/translate.py")["Translator"](toy / "out")
    translator.model = Recorder()
    return translator


@pytest.mark.parametrize("row", TABLE["lines"], ids=lambda row: row["line"])
def test_a_line_gets_its_sentences_and_tokens(translator, row):
    assert translator.split(translator.take_tags(row["line"])[1])[1::2] == row["sentences"]
    translator.translate([row["line"]])
    assert translator.model.sources == [re.findall(r"<2..>|\[formal\]|｟.*?｠|.", each) for each in row["tokens"]]
