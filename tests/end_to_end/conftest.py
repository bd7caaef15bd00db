import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from safetensors.numpy import load_file
from selenium import webdriver

REPO = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("NMT_TRAIN_TEST_BINARY", REPO / "build/bin/nmt-train"))
SMALL_DEMO = [
    "--device", "cpu", "--config", REPO / "configs/demo.yml", "--set",
    "model={num_layers: 1, num_units: 48, ffn_inner_dim: 96}",
    "train={max_step: 150, effective_batch_size: 700, save_summary_steps: 50, memory_limit: 32MiB}",
    "params={learning_rate: 0.01, decay_params: {warmup_steps: 30}, maximum_decoding_length: 40}",
]  # fmt: skip


def run(*arguments, status=0, stdin=b"", **options):
    result = subprocess.run([BINARY, *map(str, arguments)], input=stdin, capture_output=True, cwd=REPO, **options)
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert result.returncode == status, result.stderr
    return result


def events(model_dir, kind):
    lines = (model_dir / "metrics.jsonl").read_text().splitlines()
    return [event for event in map(json.loads, lines) if event["event"] == kind]


def lines_of(path):
    return Path(path).read_bytes().decode().split("\n")[:-1]


def weights_of(checkpoint, name="model"):
    return load_file(checkpoint / f"{name}.safetensors")


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A model_dir after a short run on the demo corpus: far from perfect, so that its scores tell something."""
    model_dir = tmp_path_factory.mktemp("run") / "ein Modell ü"
    log = run(*SMALL_DEMO, "--model_dir", model_dir, "train", "--with_eval").stderr
    (model_dir / "log").write_text(log)
    return model_dir


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("NMT_TRAIN_TEST_DATA", REPO.parent / "shared/data"))
    if not folder.is_dir():
        pytest.skip(f"{folder} is absent; NMT_TRAIN_TEST_DATA may name another folder that holds multi30k/")
    return folder


@pytest.fixture
def toy(tmp_path):
    from toy import Toy  # It needs this module.

    return Toy(tmp_path)


@pytest.fixture
def browser(tmp_path):
    prefix = Path(sys.prefix)
    if not (prefix / "conda-meta").exists():
        pytest.skip("the browser and its driver come from conda")
    options = webdriver.FirefoxOptions()
    options.binary_location = str(prefix / "bin/FirefoxApp/firefox")
    options.add_argument("--headless")
    environment = os.environ | {"LD_LIBRARY_PATH": str(prefix / "lib"), "HOME": str(tmp_path)}
    with webdriver.Firefox(
        options, webdriver.FirefoxService(str(prefix / "bin/geckodriver"), env=environment)
    ) as driver:
        yield driver


@pytest.fixture(scope="session")
def fluent(tmp_path_factory):
    """A toy whose model translates well, and keeps tags."""
    from toy import Toy

    toy = Toy(tmp_path_factory.mktemp("fluent"))
    toy.train_with_tags()
    return toy


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """Gives a family's folder, and its import."""
    from published import write_random_model  # They need this module.
    from published_folders import import_folder

    root = tmp_path_factory.mktemp("published")

    def model_of(family):
        if not (root / family).exists():
            import_folder(write_random_model(family, root / family), root / family / "imported")
        return root / family / "model", root / family / "imported"

    return model_of
