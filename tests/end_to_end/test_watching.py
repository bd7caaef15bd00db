"""TensorBoard's loader on the event files, and a browser on report.html."""

import html
import re
import shutil

import pytest
import sacrebleu
from conftest import REPO, SMALL_DEMO, events, lines_of, run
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
    assert all(texts("td").count(line) in (2, 4) for line in MARKUP)  # Some are among the worst too.
    assert {"Loss", "chrF", "Learning rate", "Target tokens a second", "Peak memory, MiB"} <= set(texts("figcaption b"))
    assert [heading for heading in texts("h2") if not heading.startswith("Warnings")] == [
        "What to do next", "Sample translations", "The worst translations", "BLEU by sentence length", "Curves",
        "What filled the memory", "Details",
    ]  # fmt: skip
    assert texts("p")[0].startswith("The best checkpoint is")
    assert any("tok:13a" in text for text in texts("li"))
    assert "Batch size" in texts(".number b")
    loss = browser.find_element(By.CSS_SELECTOR, "[aria-label=Loss] polyline")
    heights = [float(corner.split(",")[1]) for corner in loss.get_attribute("points").split()]
    assert len(heights) == 4
    assert heights == sorted(heights)
    assert loss.rect["width"] > 100
    browser.set_window_size(500, 900)
    assert browser.execute_script("const page = document.documentElement; return page.scrollWidth <= page.clientWidth")


def rows_under(report, heading):
    table = re.search(f"(?s)<h2>{heading}</h2>.*?<table.*?>(.*?)</table>", report)[1]
    return [list(map(html.unescape, re.findall("<td.*?>(.*?)</td>", row))) for row in table.split("<tr>")[2:]]


def test_the_reports_worst_lines_and_lengths_are_sacrebleus(trained):
    report = (trained / "report.html").read_text()
    sources, references = (lines_of(REPO / f"data/valid.{side}") for side in ("src", "tgt"))
    found = run(*SMALL_DEMO, "--model_dir", trained, "infer", "--features_file", "data/valid.src").stdout.splitlines()
    lines = list(zip(sources, found, references, strict=True))
    worst = sorted(lines, key=lambda line: sacrebleu.sentence_chrf(line[1], [line[2]]).score)[:5]
    assert rows_under(report, "The worst translations") == list(map(list, worst))
    groups = rows_under(report, "BLEU by sentence length")
    assert len(groups) == 5
    assert sum(int(count) for _, count, _ in groups) == len(lines)
    for lengths, _, score in groups:
        shortest, longest = map(int, lengths.split(" to "))
        _, found, wanted = zip(*(line for line in lines if shortest <= len(line[0]) <= longest), strict=True)
        assert score == f"{sacrebleu.corpus_bleu(found, [wanted]).score:.2f}"


def test_the_report_has_the_warnings_the_memory_and_one_colour_for_a_set(toy):
    sets = "{features_file: train.en, labels_file: train.de}"
    settings = [f"data.eval_sets={{one: {sets}, two: {sets}}}", "train.max_step=6", "eval.steps=2"]
    log = toy.train(*settings, "params.maximum_decoding_length=1", options="--with_eval")
    report = (toy / "run/report.html").read_text()
    warnings = re.findall("(?m)^warning: (.*)", log)
    assert warnings
    assert set(warnings) <= set(map(html.unescape, re.findall("<li>(.*)</li>", report)))
    colours = re.findall(r'color:(#\w+)">(?:&#9679; )?(one|two|training)', report)
    assert len(colours) > 4
    assert len(set(colours)) == len(dict(colours)) == 3
    shares = [int(share[:-1]) for _, _, share in rows_under(report, "What filled the memory")]
    assert sum(shares) == pytest.approx(100, abs=3)


def test_the_report_shows_the_fullest_memory_though_the_last_update_is_short(tmp_path):
    size = (len(lines_of(REPO / "data/train.src")) - 1) // 10  # Ten full updates, and a few pairs.
    batches = f"train={{batch_type: examples, batch_size: {size}, effective_batch_size: {size}}}"
    run(*SMALL_DEMO, batches, "train={max_epochs: 1, save_summary_steps: 1}", "--model_dir", tmp_path, "train")
    peaks = [event["peak_bytes"] for event in events(tmp_path, "train")]
    assert peaks[-1] < 0.9 * max(peaks)
    *used, _ = rows_under((tmp_path / "report.html").read_text(), "What filled the memory")
    sizes = [size.split() for _, size, _ in used]
    total = sum(float(number) * {"KiB": 2**10, "MiB": 2**20}[unit] for number, unit in sizes)
    assert total == pytest.approx(max(peaks), rel=0.02)
