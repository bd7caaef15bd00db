"""The program as a user runs it."""

import json
import math
import os
import pty
import re
import resource
import shutil
import signal
import struct
import subprocess

import pytest
from conftest import BINARY, REPO, SMALL_DEMO, events, lines_of, run

INTERFACE = {
    "autotune_trial": "batch_size fits peak_bytes seconds",
    "autotune": "batch_size largest trials static_bytes peak_bytes seconds",
    "train": "step loss learning_rate target_tokens seconds batch_size micro_batches peak_bytes allocator_retries",
    "eval": "step set loss perplexity bleu chrf",
}


def test_a_run_logs_its_events_and_learns(trained):
    for kind, fields in INTERFACE.items():
        assert set(fields.split()) <= set(events(trained, kind)[0])
    losses = [event["loss"] for event in events(trained, "train")]
    assert losses == sorted(losses, reverse=True)
    (evaluation,) = events(trained, "eval")
    assert evaluation["perplexity"] == pytest.approx(math.exp(evaluation["loss"]))
    log = (trained / "log").read_text()
    assert all(word in log for word in ["Device:", "parameters", "Memory:", "Batch:", "tokens/s", "BLEU"])
    assert "\x1b" not in log


def test_eval_and_infer_agree_with_training(trained):
    config = ["--device", "cpu", "--config", trained / "config.yml"]
    assert json.loads(run(*config, "eval").stdout) == events(trained, "eval")[0]
    translations = run(*config, "infer", "--features_file", "data/valid.src").stdout
    assert translations.split("\n")[:-1] == lines_of(trained / "eval/predictions.txt.150")


def test_a_checkpoint_alone_translates_every_line_in_order(trained, tmp_path):
    shutil.copytree(trained / "ckpt-150", tmp_path / "moved", ignore=shutil.ignore_patterns("optimizer*"))
    first, second = lines_of(REPO / "data/test.src")[:2]
    lines = [first, "", " ", "dog " * 2000, "\u00a0", "cat " * 5000, "a\rb\u2028c\0d", second]

    def translate(text):
        return run("--checkpoint_path", tmp_path / "moved", "infer", "--features_file", "-", stdin=text, env={})

    result = translate("\n".join(lines).encode())
    output = result.stdout.split("\n")[:-1]
    assert len(output) == len(lines)
    assert [output[i] for i in (1, 2, 4)] == ["", "", ""]
    assert [output[0] + "\n", output[-1] + "\n"] == [translate(line.encode()).stdout for line in (first, second)]
    assert "translated in parts, which may not fit together: lines 4, 6." in result.stderr


def test_n_best_lists_are_ranked(trained):
    settings = ["--set", "params.beam_width=4", "infer={n_best: 3, with_scores: true}"]
    output = run(
        "--model_dir", trained, *settings, "infer", "--features_file", "-", stdin=b"The dog saw the cat.\n\n"
    ).stdout
    scores, texts = zip(*(line.split(" ||| ") for line in output.splitlines()), strict=True)
    assert len(set(texts[:3])) == 3
    assert texts[3:] == ("", "", "")
    assert 0 > float(scores[0]) >= float(scores[1]) >= float(scores[2])


def test_a_typed_line_is_answered_at_once(trained):
    command = [BINARY, "--model_dir", trained, "infer", "--features_file", "-"]
    with subprocess.Popen(
        ["timeout", "60", *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        process.stdin.write(b"The dog saw the cat.\n")
        assert process.stdout.readline().strip()
    assert process.returncode == 0


def test_the_weights_are_plain_safetensors(trained):
    content = (trained / "ckpt-150/model.safetensors").read_bytes()
    (length,) = struct.unpack("<Q", content[:8])
    end = 0
    for entry in sorted(json.loads(content[8 : 8 + length]).values(), key=lambda entry: entry["data_offsets"]):
        assert entry["data_offsets"] == [end, end + 4 * math.prod(entry["shape"])]
        end = entry["data_offsets"][1]
    assert len(content) == 8 + length + end


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("data.train_features_file=absent.txt", "data.train_features_file: cannot read 'absent.txt'"),
        ("data.train_labels_file=data/valid.tgt", "has 4,000 lines, but 'data/valid.tgt' has 200"),
        ("data.eval_labels_file=data/train.tgt", "has 200 lines"),
        ("data.eval_labels_file=/dev/null", "'/dev/null' is empty"),
        ("data.eval_features_file=data", "is a folder"),
        ("data.subwords=null", "how to split the text"),
        ("data.subwords.shared=false", "model.share_embeddings"),
        ("data.subwords.character_coverage=7", "character_coverage"),
        ("train.maximum_labels_length=1", "no training pair is left"),
        ("train.bach_size=5", "train.batch_size"),
        ("train.memory_limit=1MiB", "doesn't fit in 1.0 MiB"),
        ("params.learning_rate=null", "params.learning_rate"),
        ("model_dir=CMakeLists.txt/run", "Not a directory"),
    ],
)
def test_bad_input_ends_before_step_one_with_status_2(tmp_path, setting, expected):
    result = run(*SMALL_DEMO, f"model_dir={tmp_path}", setting, "train", "--with_eval", status=2)
    assert expected in result.stderr
    assert not list(tmp_path.glob("ckpt-*"))


def test_infer_never_overwrites_its_input(trained, tmp_path):
    text = tmp_path / "text"
    text.write_text("The dog saw the cat.\n")
    run("--model_dir", trained, "infer", "--features_file", text, "--predictions_file", text, status=2)
    assert text.read_text() == "The dog saw the cat.\n"


def test_a_whole_section_set_to_null_is_not_silently_ignored(trained):
    log = run("--model_dir", trained, "--set", "infer=null", "infer", "--features_file", "-", stdin=b"a\n").stderr
    assert "--set 'infer=null' has no effect" in log


def test_a_finished_run_says_so(trained):
    assert "train.max_step is reached" in run(*SMALL_DEMO, "--model_dir", trained, "train").stderr
    assert len(events(trained, "train")) == 3


def test_a_save_that_fails_gives_the_reason_and_harms_nothing(trained, tmp_path):
    shutil.copytree(trained, tmp_path / "run")
    result = run(
        *SMALL_DEMO, "train.max_step=151", "--model_dir", tmp_path / "run", "train", status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
    )  # fmt: skip
    assert "File too large" in result.stderr
    assert [path.name for path in (tmp_path / "run").glob("*ckpt*")] == ["ckpt-150"]


def test_a_terminal_gets_a_bar_and_ctrl_c_saves(tmp_path):
    ours, theirs = pty.openpty()
    command = [BINARY, *SMALL_DEMO, "train.max_step=5000", "--model_dir", tmp_path, "train"]
    with subprocess.Popen(command, stderr=theirs, cwd=REPO, env={"TERM": "xterm"}) as process:
        os.close(theirs)
        screen = b""
        while not re.search(rb"\x1b\[K\[[# ]+\] epoch .* loss .* steps/s .* tokens/s .* left", screen):
            screen += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
    os.close(ours)
    assert process.returncode == 128 + signal.SIGINT
    assert list(tmp_path.glob("ckpt-*/model.safetensors"))


def test_autotune_prints_one_event(tmp_path):
    base = [*SMALL_DEMO, "train.memory_limit=6MiB", "--model_dir", tmp_path, "autotune"]
    event = json.loads(run(*base).stdout)
    assert event["trials"] == len(events(tmp_path, "autotune_trial"))
    assert event["static_bytes"] < event["peak_bytes"] <= 6 << 20
    prediction = run(*base[2:], "--predict", "--memory", "11GiB")
    assert "Estimate" in prediction.stderr
    assert json.loads(prediction.stdout)["reserve_bytes"] > 0


# To another configuration; test_recipes.py runs them.
ADDITIONS = {
    "back-translation.yml",
    "student.yml",
    "multi30k-long.yml",
    "multi30k-quicker.yml",
    "multi30k-both-ways.yml",
}


@pytest.mark.parametrize("name", sorted({path.name for path in (REPO / "configs").glob("*.yml")} - ADDITIONS))
def test_the_shipped_configs_load(trained, tmp_path, name):
    files = "data={train_features_file: data/valid.src, train_labels_file: data/valid.tgt}"
    folders = ["--model_dir", tmp_path, *(["--checkpoint_path", trained] if name == "fine-tune.yml" else [])]
    result = run("--config", REPO / "configs" / name, "--set", files, *folders, "autotune", "--predict")
    assert json.loads(result.stdout)["batch_size"] > 0
