"""However a run is stopped, it saves first, and the stop leaves no trace."""

import os
import signal
import subprocess
import time

import pytest

ENDLESS = "train.max_step=1000000"
WORKERS = ["", "--num_workers 2"]


def assert_saved_its_last_step(toy):
    assert toy.steps() == [toy.events("train")[-1]["step"]]


@pytest.mark.parametrize("options", WORKERS)
@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGXCPU, signal.SIGUSR2])
def test_a_signal_saves(toy, number, options):
    process = toy.start(ENDLESS, options=options, before=["env", "--default-signal"])
    process.send_signal(number)
    log = process.communicate(timeout=60)[1]
    assert process.returncode == 128 + number, log
    assert_saved_its_last_step(toy)


@pytest.mark.parametrize("options", WORKERS)
def test_a_closed_pipe_saves(toy, options):
    process = toy.start(ENDLESS, options=options)
    process.stderr.close()
    assert process.wait(60) == 128 + signal.SIGPIPE
    assert_saved_its_last_step(toy)


@pytest.mark.parametrize("options", WORKERS)
def test_ctrl_c_saves_though_it_ends_the_reader_of_the_log(toy, options):
    reader = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, process_group=0)
    process = toy.start(ENDLESS, options=options, stderr=reader.stdin, process_group=reader.pid)
    os.killpg(reader.pid, signal.SIGINT)
    assert process.wait(60) == 130
    reader.communicate()
    assert_saved_its_last_step(toy)


@pytest.mark.parametrize("options", WORKERS)
def test_under_nohup_a_closed_terminal_stops_nothing(toy, options):
    process = toy.start(ENDLESS, options=options, before=["env", "--ignore-signal=HUP"], process_group=0)
    os.killpg(process.pid, signal.SIGHUP)
    toy.wait_for_step(toy.events("train")[-1]["step"] + 50)
    process.terminate()
    process.communicate(timeout=60)
    assert process.returncode == 143


def test_a_burst_of_signals_is_one_request(toy):
    process = toy.start(ENDLESS)
    deadline = time.monotonic() + 0.5
    while time.monotonic() < deadline and not toy.steps():
        process.terminate()
    process.communicate(timeout=60)
    assert_saved_its_last_step(toy)


def test_a_stop_changes_neither_the_checkpoints_nor_their_average(toy):
    recipe = "train={max_step: 900, save_checkpoints_steps: 300, average_last_checkpoints: 3, keep_checkpoint_max: 1}"
    toy.train(recipe, "model_dir=unbroken")
    process = toy.start(recipe)
    toy.wait_for_step(310)
    process.terminate()
    process.communicate(timeout=60)
    assert toy.steps()[-1] % 300 != 0
    toy.train(recipe)
    assert toy.steps() == toy.steps("unbroken") == [300, 600, 900]
    for file in (toy / "unbroken/avg/ckpt-900").iterdir():
        assert (toy / "run/avg/ckpt-900" / file.name).read_bytes() == file.read_bytes(), file.name
