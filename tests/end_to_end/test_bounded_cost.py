"""Long lines, long runs, pipes and small address spaces."""

import os
import re
import resource
import subprocess

import pytest
from conftest import BINARY, lines_of
from toy import warnings_in


def test_a_long_line_is_dropped_from_training_and_cut_in_validation(toy):
    for name, word in [("train.en", "sun"), ("train.de", "sonne"), ("valid.en", "sun"), ("valid.de", "sonne")]:
        toy.write(name, [*lines_of(toy / name), f"{word} " * 20_000, "ab" * 150_000 if "train" in name else word])
    log = toy.train("data.subwords.max_sentence_length=1000000", options="--with_eval")
    assert "dropped: 2 over the limit of 256 KiB or 8,192 tokens for a line" in log
    assert "only the first 4096 tokens count in 2 sentences of the set 'validation'" in log


def test_another_validation_set_needs_no_tokenizing(toy):
    def overlap(lines, *settings):
        for side in ("en", "de"):
            toy.write(f"valid.{side}", [*lines_of(toy / f"train.{side}")[:lines], f"{side} unseen {lines}"])
        log = toy.run("--config toy.yml autotune --predict", *settings).stderr
        return "Tokenizing" in log, int(re.search(r"of which (\d+) also", log)[1])

    keeping = "data.filters.validation_pairs=false"
    assert [overlap(lines, keeping) for lines in (0, 3, 3, 1)] == [(True, 0), (False, 3), (False, 3), (False, 1)]
    dropping = "data.filters.validation_pairs=true"
    assert [overlap(lines, dropping) for lines in (2, 3, 2)] == [(True, 0)] * 3  # Each drops other pairs.
    toy.write("valid.en", [*lines_of(toy / "valid.en")[:-1], "mended"])
    assert "Tokenizing" not in toy.run("--config toy.yml autotune --predict", dropping).stderr


def test_neither_a_checkpoint_nor_the_report_grows_with_the_evaluations(toy):
    toy.train("train={max_step: 230, keep_checkpoint_max: 1}", "eval={steps: 1, scorers: []}", options="--with_eval")
    assert len(toy.state("run/ckpt-230")["training"]["evaluations"]) in (200, 201)
    with (toy / "run/metrics.jsonl").open("a") as log:
        log.writelines(f'{{"event":"train","step":{step // 100},"batch_size":{step}}}\n' for step in range(20_000))
    toy.train("train.max_step=231", "eval.scorers=[]", options="--with_eval")
    report = (toy / "run/report.html").read_text()
    assert "Evaluations: the last 30 of 231" in report
    assert ">20k<" in report  # The chart's axis reaches the last of them.


def test_more_address_space_never_does_harm(toy):
    if b"__asan_init" in BINARY.read_bytes():
        pytest.skip("AddressSanitizer reserves terabytes of addresses")

    def trains_under(mib):
        command = toy.command(f"--config toy.yml --model_dir run{mib} train --with_eval")
        limit = lambda: resource.setrlimit(resource.RLIMIT_AS, (mib << 20, mib << 20))  # noqa: E731
        return (
            subprocess.run(command, cwd=toy.folder, preexec_fn=limit, capture_output=True, check=False).returncode == 0
        )

    # The least that is enough depends on the libraries, so it is searched for. The limits just above it are the test.
    too_little, enough = 100, 16_000
    assert not trains_under(too_little)
    while enough - too_little > 100:
        middle = round((too_little * enough) ** 0.5)
        too_little, enough = (too_little, middle) if trains_under(middle) else (middle, enough)
    assert [mib for mib in range(enough + 1, enough + 1000, 100) if not trains_under(mib)] == []


@pytest.mark.parametrize(
    ("words", "works"),
    [
        ("--config <(cat toy.yml) train", True),
        ("--config toy.yml train --with_eval --set data.eval_features_file=<(cat valid.en)", True),
        ("--config toy.yml train --set data.eval_features_file=silent", True),
        ("--model_dir trained score --features_file <(cat valid.en) --predictions_file <(cat valid.de)", True),
        ("--config <(cat toy.yml) --model_dir trained infer --features_file <(cat valid.en)", True),
        ("bleu --predictions_file <(cat valid.de) --labels_file <(cat valid.de)", True),
        ("--config <(cat toy.yml) train --num_workers 2", False),
        ("--config toy.yml train --set data.train_features_file=<(cat train.en)", False),
        (
            "--config toy.yml train --set data.subwords=null data.vocabulary=<(printf '<blank>\\n<s>\\n</s>\\nsun\\n')",
            False,
        ),
        ("--model_dir trained score --features_file - --predictions_file - < valid.en", False),
        ("init <(cat train.en) <(cat train.de)", False),
        ("import --input_dir <(cat train.en) --output_dir out", False),
    ],
)
def test_a_pipe_works_or_is_refused_by_name(toy, words, works):
    os.mkfifo(toy / "silent")
    if "trained" in words:
        toy.train("model_dir=trained")
    command = ["bash", "-c", f'exec "$@" {words}', "bash", *toy.command("")]
    result = subprocess.run(command, cwd=toy.folder, capture_output=True, text=True, timeout=60, check=False)
    assert (result.returncode, "pipe" in result.stderr) == ((0, False) if works else (2, True)), result.stderr


def test_a_configuration_within_its_limit_gives_a_checkpoint_that_opens(toy):
    toy.write("tokens.yml", ["data:", "  protected_tokens:", *(f"  - <t{number}>" for number in range(70_000))])
    toy.write("words", ["<blank>", "<s>", "</s>", "sun", "sonne"])
    assert 2**19 < (toy / "tokens.yml").stat().st_size < 2**20
    toy.run("--config toy.yml tokens.yml train", "train.max_step=1", "data={subwords: null, vocabulary: words}")
    assert not [line for line in warnings_in(toy.infer("run", "sun").stderr) if "cut" not in line]
