"""The C++ tests of the GPU's backend, with exact bounds for each tensor."""

import pytest
from simulator import BUILD, EXACT_BOUNDS, read_trace, run_on, simulate

OTHER_ORDER = {"reverse_blocks": 1, "reverse_warps": 1}


@pytest.mark.parametrize(
    ("gpu", "tests", "settings"),
    [
        *(("4090", f"Gpu/AgainstReference.*_{precision}", {}) for precision in ("Float", "Half", "BFloat16")),
        ("4090", "Gpu/GpuVariants.*", {}),
        ("4090", "-Gpu/*", {}),
        ("2060", "Gpu/AgainstReference.*_Half:GpuModel.*", OTHER_ORDER),
        ("5090", "Gpu/AgainstReference.*BFloat16", OTHER_ORDER),
    ],
)
def test_the_gpu_suite_passes(gpu, tests, settings):
    result = run_on(gpu, BUILD / "bin/gpu_tests", f"--gtest_filter={tests}", environment=EXACT_BOUNDS, **settings)
    assert "[       OK ]" in result.stdout
    assert "VIOLATION" not in result.stderr
    assert "self-test of" not in result.stderr


@pytest.mark.parametrize(("gpu", "ptx", "precisions"), [("2060", 75, 2), ("4090", 89, 3), ("5090", 120, 3)])
def test_doctor_passes_with_our_kernels_as_compiled_for_that_generation(tmp_path, gpu, ptx, precisions):
    report = simulate(gpu, "doctor", trace=tmp_path / "trace").stdout
    assert report.count(": passed") == 8 * precisions
    assert report.count("attention  fused CUDA kernels") == precisions
    ours = [each for name, each in read_trace(tmp_path / "trace").ptx.items() if name.startswith("nmt::")]
    assert len(ours) >= 7
    assert set(ours) == {f"compute_{ptx}"}
