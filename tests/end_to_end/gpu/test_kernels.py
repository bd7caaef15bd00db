"""The C++ tests of the GPU's backend, with exact bounds for each tensor."""

import re

import pytest
from jobs import assert_same_training
from simulator import BUILD, EXACT_BOUNDS, TOY, read_trace, run_on, simulate

OTHER_ORDER = {"reverse_blocks": 1, "reverse_warps": 1, "sms": 1}  # With one, each thread takes several rows.


@pytest.mark.parametrize(
    ("gpu", "tests", "settings"),
    [
        *(("4090", f"Gpu/AgainstReference.*_{precision}", {}) for precision in ("Float", "Half", "BFloat16")),
        ("4090", "Gpu/GpuVariants.*", {}),
        ("4090", "-Gpu/*", {}),
        ("2060", "Gpu/AgainstReference.*_Half:GpuModel.*", OTHER_ORDER),
        ("4090", "RealSize.AWeightsGradient*", {"capability": 110}),  # Where cuBLAS loses terms.
        ("5090", "Gpu/AgainstReference.*BFloat16", OTHER_ORDER),
    ],
)
def test_the_gpu_suite_passes(gpu, tests, settings):
    result = run_on(gpu, BUILD / "bin/gpu_tests", f"--gtest_filter={tests}", environment=EXACT_BOUNDS, **settings)
    assert "[       OK ]" in result.stdout
    assert "VIOLATION" not in result.stderr
    assert "self-test of" not in result.stderr


def test_without_an_algorithm_in_cublaslt_the_gemms_and_our_kernels_take_over(tmp_path):
    settings = {"fail": "heuristic:1:1000000:15", "trace": tmp_path / "trace"}
    recipe = [*TOY, "params.optimizer=Muon", "--mixed_precision", "--model_dir"]
    simulate("4090", *recipe, tmp_path / "without", "train", **settings)
    trace = read_trace(tmp_path / "trace")
    assert not any("LtMatmul" in name for update in trace.ranges["update"] for _, name in update.calls)
    simulate("4090", *recipe, tmp_path / "with", "train", trace=tmp_path / "trace")
    assert_same_training(tmp_path / "without", tmp_path / "with", tolerance=1e-3)

    def libtorchs_kernels(trace):
        calls = trace.ranges["micro_batch"][-1].calls
        return {name: count for (kind, name), count in calls.items() if kind == "launch" and "nmt::" not in name}

    assert libtorchs_kernels(trace) == libtorchs_kernels(read_trace(tmp_path / "trace"))


def test_the_self_test_runs_muon_as_training_does(tmp_path):
    simulate("4090", "doctor", trace=tmp_path / "trace")
    assert re.search(r"(?m)^blas\tLtMatmul bf16>bf16\t[NT]+\t24\t24\t40\t2\t", (tmp_path / "trace").read_text())


@pytest.mark.parametrize(("gpu", "ptx", "precisions"), [("2060", 75, 2), ("4090", 89, 3), ("5090", 120, 3)])
def test_doctor_passes_with_our_kernels_as_compiled_for_that_generation(tmp_path, gpu, ptx, precisions):
    report = simulate(gpu, "doctor", trace=tmp_path / "trace").stdout
    assert report.count(": passed") == 8 * precisions + (precisions - 1)  # ReLU is fused in 16 bits.
    assert report.count("attention  fused CUDA kernels") == precisions
    ours = [each for name, each in read_trace(tmp_path / "trace").ptx.items() if name.startswith("nmt::")]
    assert len(ours) >= 7
    assert set(ours) == {f"compute_{ptx}"}
