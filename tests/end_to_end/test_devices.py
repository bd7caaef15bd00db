import importlib
import os
import subprocess
import sys

import pytest
from conftest import BINARY, REPO, SMALL_DEMO, events, run
from jobs import wait_until

SHORT = [*SMALL_DEMO, "train.max_step=3"]


def test_doctor_needs_no_configuration_and_lists_every_self_test():
    report = run("--device", "cpu", "doctor").stdout
    for text in ["LibTorch", "Memory:", "--mixed_precision gives", "Self-tests in bfloat16"]:
        assert text in report
    assert report.count("kernels: passed") == 3 * 8


def test_a_group_of_operations_can_be_kept_on_the_reference():
    report = run("--device", "cpu", "doctor", env={**os.environ, "NMT_TRAIN_PORTABLE": "norm,loss"}).stdout
    assert report.count("reference kernels") == 3 * 2
    assert "attention" in run("doctor", status=2, env={**os.environ, "NMT_TRAIN_PORTABLE": "atention"}).stderr


def test_all_operations_can_be_kept_on_the_reference():
    report = run("--device", "cpu", "doctor", env={**os.environ, "NMT_TRAIN_KERNELS": "reference"}).stdout
    assert report.count("reference kernels") == 3 * 8


def test_mixed_precision_says_what_it_chose_and_why(tmp_path):
    environment = {**os.environ, "NMT_TRAIN_KERNELS": "generic"}
    log = run(
        *SHORT, "--model_dir", tmp_path, "--mixed_precision", "--gpu_allow_growth", "train", env=environment
    ).stderr
    assert "float32, since this processor has no fast 16-bit arithmetic" in log
    assert "memory always grows on demand" in log
    assert "precision: auto" in (tmp_path / "config.yml").read_text()


def test_mixed_precision_keeps_a_16_bit_type_that_the_configuration_names(tmp_path):
    (tmp_path / "half.yml").write_text("train: {precision: float16, tf32: true}")
    log = run(*SHORT, "--config", tmp_path / "half.yml", "--model_dir", tmp_path, "--mixed_precision", "train").stderr
    assert "train.tf32 has no effect here" in log
    assert events(tmp_path, "train")[0]["loss_scale"] == 16
    assert run("--model_dir", tmp_path, "infer", "--features_file", "-", stdin=b"a\n").stdout.count("\n") == 1


@pytest.mark.parametrize(
    ("answer", "variant"),
    [
        ("580.65.06, 7.5", "cuda"),
        ("590.1, 12.0\n590.1, 6.1", "cuda"),
        ("570.86.10, 8.9", "cuda12"),
        ("580.65.06, 7.0", "cuda12"),
        ("535.1, 6.1", "cuda12"),
        ("470.256.02", "none"),
        ("550.1, 5.2", "none"),
        ("No devices were found", ""),
    ],
)
def test_the_build_reads_the_gpu_and_the_driver(answer, variant):
    script = 'source scripts/common.sh; nvidia-smi() { echo "$ANSWER"; }; cuda_variant'
    result = subprocess.run(
        ["bash", "-euc", script],
        cwd=REPO,
        env={**os.environ, "ANSWER": answer},
        capture_output=True,
        text=True,
        check=True,
    )
    assert result.stdout.strip() == variant
    assert ("found driver" in result.stderr) == (variant in ("cuda12", "none"))


@pytest.mark.parametrize(("glibc", "is_refused"), [("2.39", False), ("2.42", True), ("2.100", True)])
def test_without_conda_a_c_library_that_nvcc_contradicts_is_refused_before_any_download(glibc, is_refused):
    script = f"""source scripts/common.sh; source scripts/variants.sh; getconf() {{ echo glibc {glibc}; }}
        ensure_system_packages() {{ echo downloading; exit; }}; set_up_with_wheel cuda"""
    result = subprocess.run(["bash", "-euc", script], cwd=REPO, capture_output=True, text=True, check=False)
    assert ("downloading" in result.stdout) != is_refused
    assert ("glibc 2.42 or later" in result.stderr and "micromamba" in result.stderr) == is_refused


def test_the_gpu_check_takes_a_users_build_and_goes_on_after_a_stage_that_hangs(tmp_path):
    program = tmp_path / "bin/nmt-train"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\ncase "$*" in *doctor) sleep 60;; esac\nexec "{BINARY}" "$@"\n')
    program.chmod(0o755)
    check = [REPO / "scripts/gpu-check.sh", "tests", "job", "--build", tmp_path, "--device", "cpu"]
    check += ["--stage-limit", "tests=1", "--python", sys.executable, "--output", tmp_path]
    assert subprocess.run(check, capture_output=True, check=False).returncode == 1
    report = (tmp_path / "report.md").read_text()
    assert "## tests: STOPPED by its own limit" in report
    assert "## job: done" in report, report


def test_an_interrupted_gpu_check_leaves_its_report_and_no_scratch_files(tmp_path):
    program, scratch = tmp_path / "bin/nmt-train", tmp_path / "scratch"
    for folder in (program.parent, scratch):
        folder.mkdir()
    program.write_text(f'#!/bin/sh\ncase "$*" in *doctor) mktemp -d; touch "{tmp_path}/began"; sleep 60;; esac\n')
    program.chmod(0o755)
    check = [
        REPO / "scripts/gpu-check.sh",
        "tests",
        "job",
        "--build",
        tmp_path,
        "--device",
        "cpu",
        "--output",
        tmp_path,
    ]
    with subprocess.Popen(check, env={**os.environ, "TMPDIR": str(scratch)}, stderr=subprocess.PIPE) as process:
        wait_until((tmp_path / "began").exists)
        process.terminate()
        assert process.communicate()[1].decode().startswith("The report is")
    assert "## tests: STOPPED by an interruption" in (tmp_path / "report.md").read_text()
    assert (tmp_path / "gpu-check.tar.gz").exists()
    assert not list(scratch.iterdir())


def test_the_gpu_check_reports_memory_on_another_workers_gpu(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(REPO / "benchmarks")
    gpu_workers = importlib.import_module("gpu_workers")
    rows = [
        "10, GPU-a, 120 MiB",
        "11, GPU-a, 9000 MiB",
        "12, GPU-b, 9000 MiB",
        "12, GPU-a, 364 MiB",
        "99, GPU-a, 1 MiB",
    ]
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\n" + "".join(f"echo {row}\n" for row in rows))
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert gpu_workers.strays(gpu_workers.holdings(), {10: None, 11: "GPU-a", 12: "GPU-b"}) == [
        "process 10 holds 120 MiB on GPU-a, which is not its GPU",
        "process 12 holds 364 MiB on GPU-a, which is not its GPU",
    ]


def test_the_gpu_check_adds_up_the_times_of_each_kernel(tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(REPO / "benchmarks")
    gpu_stages = importlib.import_module("gpu_stages")
    profile = tmp_path / "kernels.csv"
    header = '==PROF== Connected to process 7\n"ID","Kernel Name","Metric Unit","Metric Value"\n'
    profile.write_text(
        header + '"0","void nmt::norm<float>(int, float *)","ns","250,000"\n'
        '"1","ampere_gemm","ns","1,500,000"\n'
        '"1","ampere_gemm","",""\n'
        '"2","void nmt::norm<half>(int, half *)","ns","250,000"\n'
    )
    gpu_stages.print_kernel_times(profile)
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "All 3 launches take 2.00 ms."
    assert lines[-2:] == ["| `ampere_gemm` | 1 | 1,500 | 75.0% |", "| `nmt::norm` | 2 | 500 | 25.0% |"]
    profile.write_text("==ERROR== ERR_NVGPUCTRPERM\n")
    with pytest.raises(RuntimeError, match="ERR_NVGPUCTRPERM"):
        gpu_stages.print_kernel_times(profile)
