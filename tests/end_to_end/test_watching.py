"""TensorBoard's loader on the event files, and a browser on report.html."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from conftest import REPO, SMALL_DEMO, events, lines_of, run
from selenium import webdriver
from selenium.webdriver.common.by import By
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

MARKUP = ["<script>document.title='run'</script>", '<img src=x onerror="document.title=1"> &amp;', "</td></table><!--"]


def scalars(folder, tag):
    return [
        (event.step, make_ndarray(event.tensor_proto).item())
        for event in EventAccumulator(str(folder)).Reload().Tensors(tag)
    ]


def test_tensorboard_shows_each_step_once_across_a_resume(tmp_path):
    options = [
        *SMALL_DEMO,
        "train={max_step: 12, save_summary_steps: 2}",
        "eval.steps=4",
        "--model_dir",
        tmp_path,
        "train",
    ]
    run(*options, "--with_eval")
    for step in (8, 12):  # As if the run had died before it saved them.
        shutil.rmtree(tmp_path / f"ckpt-{step}")
    run(*options, "--with_eval", "--set", "params.learning_rate=0.02")
    for folder, kind, tag, field in [
        (tmp_path, "train", "loss", "loss"),
        (tmp_path, "train", "optim/learning_rate", "learning_rate"),
        (tmp_path / "eval", "eval", "metrics/chrf", "chrf"),
    ]:
        assert scalars(folder, tag) == [
            (event["step"], pytest.approx(event[field])) for event in events(tmp_path, kind)
        ]
    assert [step for step, rate in scalars(tmp_path, "words_per_sec/source") if rate > 0] == [2, 4, 6, 8, 10, 12]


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


def test_the_report_draws_the_run_and_keeps_markup_as_text(tmp_path, browser):
    model_dir = tmp_path / "<b>run"
    for side in ("src", "tgt"):
        (tmp_path / side).write_text("\n".join(MARKUP + lines_of(REPO / f"data/valid.{side}")[:20]))
    files = f"data={{eval_features_file: {tmp_path}/src, eval_labels_file: {tmp_path}/tgt}}"
    run(
        *SMALL_DEMO,
        files,
        "train={max_step: 40, save_summary_steps: 10}",
        "eval.steps=20",
        "--model_dir",
        model_dir,
        "train",
        "--with_eval",
    )
    browser.get((model_dir / "report.html").as_uri())

    def texts(selector):
        return [element.text for element in browser.find_elements(By.CSS_SELECTOR, selector)]

    assert [browser.title] == texts("h1") == [str(model_dir)]
    assert not texts("script, img, link, iframe")
    assert [texts("td").count(line) for line in MARKUP] == [2, 2, 2]
    assert {"Loss", "BLEU", "chrF", "Learning rate", "Target tokens a second", "Memory, MiB"} <= set(
        texts("figcaption b")
    )
    assert {"Sample translations", "Evaluations", "The search's trials", "Recoveries"} <= set(texts("h2"))
    assert f"{events(model_dir, 'eval')[-1]['chrf']:.2f}" in texts("td")
    loss = browser.find_element(By.TAG_NAME, "polyline")
    heights = [float(corner.split(",")[1]) for corner in loss.get_attribute("points").split()]
    assert len(heights) == 4
    assert heights == sorted(heights)
    assert loss.rect["width"] > 100
