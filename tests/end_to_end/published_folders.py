"""What the tests of imported models share."""

import shutil

import pytest
from conftest import run
from published import (
    FAMILIES,
    TRAIN,
    write_lines,
)

EACH_FAMILY = pytest.mark.parametrize("family", FAMILIES)
GREEK = str.maketrans("abcdefghiklmnoprstuvz", "αβψδεφγηικλμνοπρστθωζ")
SHORT_RUN = ["params={learning_rate: 0.01, label_smoothing: 0.1}", "train={batch_size: 20, max_step: 3}"]


def import_folder(folder, output, status=0):
    return run("import", "--input_dir", folder, "--output_dir", output, status=status).stderr


def copy_of(folder, tmp_path, without=()):
    return shutil.copytree(folder, tmp_path / "copy", ignore=lambda _, names: [n for n in names if n in without])


def corpus(folder, sources=TRAIN[0][:400], targets=TRAIN[1][:400]):
    files = write_lines(folder / "sources", sources), write_lines(folder / "targets", targets)
    return [f"data.train_features_file={files[0]}", f"data.train_labels_file={files[1]}"]


def letters(text):
    return "".join(text.replace("<unk>", "⁇").replace("▁", " ").split())
