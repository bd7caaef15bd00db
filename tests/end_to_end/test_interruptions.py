"""Nothing is lost to a kill, a full disk or a new version."""

import os
import random
import resource
import shutil
import signal
import subprocess
import time

from conftest import BINARY, REPO, SMALL_DEMO, events, lines_of, run

KILLS = 50 if "NMT_TRAIN_TEST_FULL" in os.environ else 10
STEPS = 260
RECIPE = [
    *SMALL_DEMO,
    "model={num_units: 32, ffn_inner_dim: 32, dropout: 0.1, attention_dropout: 0.1, ffn_dropout: 0.1}",
    f"train={{max_step: {STEPS}, save_checkpoints_steps: 2, save_summary_steps: 3, keep_checkpoint_max: 2}}",
    "train={batch_size: 400, moving_average_decay: 0.9}",
    "data={subwords: {sampling: {alpha: 0.1}}, filters: {duplicates: true}}",
    "eval={steps: 20, scorers: []}",
]


def kill_at(moment, recipe, model_dir, rng):
    """Returns what the run was doing, to judge by what it left."""
    cache, partial = model_dir / "corpus-cache", model_dir / ".ckpt-partial"
    if moment == "cache":
        shutil.rmtree(cache, ignore_errors=True)
    before = set(model_dir.glob("ckpt-*"))
    left_over = partial.stat().st_mtime_ns if partial.exists() else None

    def is_saving():
        try:
            return partial.stat().st_mtime_ns != left_over
        except FileNotFoundError:
            return False

    has_come, most_delay = {
        "start": (lambda: True, 0.4),
        "cache": ((cache / "tokens.bin").exists, 0.01),
        "save": (is_saving, 0.002),
        "training": (lambda: set(model_dir.glob("ckpt-*")) - before, 0.03),
    }[moment]
    command = [BINARY, *recipe, "--model_dir", model_dir, "train", "--with_eval"]
    with subprocess.Popen(command, cwd=REPO, stderr=subprocess.PIPE) as process:
        while not has_come() and process.poll() is None:
            time.sleep(0.0002)
        time.sleep(rng.uniform(0, most_delay))
        process.kill()
        log = process.stderr.read().decode()
    assert process.returncode in (0, -signal.SIGKILL), log
    assert "damaged" not in log
    if process.returncode == 0:
        return "finished"
    if (cache / "tokens.bin").exists() and not (cache / "summary.json").exists():
        return "cache"
    return "save" if is_saving() else "elsewhere"


def test_a_run_killed_again_and_again_ends_with_the_same_bits(tmp_path):
    unbroken, killed = tmp_path / "unbroken", tmp_path / "killed"
    recipe = list(RECIPE)
    for key, side in [("features", "src"), ("labels", "tgt")]:  # A short corpus, so that the kills span epochs.
        (tmp_path / side).write_text("\n".join(lines_of(REPO / f"data/train.{side}")[: 10 * KILLS]))
        recipe.append(f"data.train_{key}_file={tmp_path / side}")
    run(*recipe, "--model_dir", unbroken, "train", "--with_eval")
    rng = random.Random(1)
    moments = ["start", "cache", *rng.choices(["start", "cache", "save", "training"], [1, 1, 3, 6], k=KILLS - 2)]
    hits = [kill_at(moment, recipe, killed, rng) for moment in moments]
    while "save" not in hits and "finished" not in hits:  # A save is short, so a kill that aims at one may miss.
        hits.append(kill_at("save", recipe, killed, rng))
    assert "save" in hits
    assert events(killed, "train")[-1]["epoch"] > 2
    run(*recipe, "--model_dir", killed, "train", "--with_eval")
    for name in ("model", "optimizer", "average"):
        path = f"ckpt-{STEPS}/{name}.safetensors"
        assert (killed / path).read_bytes() == (unbroken / path).read_bytes()
    for kind in ("train", "eval"):
        ours, theirs = ([(event["step"], event["loss"]) for event in events(each, kind)] for each in (killed, unbroken))
        assert ours == theirs


def test_a_cache_that_does_not_fit_gives_the_reason_and_its_space_back(trained, tmp_path):
    shutil.copytree(trained, tmp_path / "run", ignore=shutil.ignore_patterns("corpus-cache"))
    result = run(
        *SMALL_DEMO, "train.max_step=151", "--model_dir", tmp_path / "run", "train", status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
    )  # fmt: skip
    assert "tokens.bin': File too large" in result.stderr
    assert not (tmp_path / "run/corpus-cache").exists()


def test_another_trainers_folder_is_refused_untouched(tmp_path):
    (tmp_path / "model_step_5000.pt").write_text("weights")
    assert "OpenNMT-py" in run(*SMALL_DEMO, "--model_dir", tmp_path, "train", status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["model_step_5000.pt"]
