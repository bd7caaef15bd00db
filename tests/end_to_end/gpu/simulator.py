"""Running programs of the simulated build on a simulated GPU."""

import os
import subprocess
import sys

from conftest import BINARY, REPO

sys.path.append(str(REPO / "benchmarks"))
import gpu_trace  # noqa: E402

BUILD = BINARY.resolve().parents[1]
EXACT_BOUNDS = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}  # Every tensor is an allocation of its own.
TOY = [
    "--config", REPO / "configs/demo.yml", "--set",
    "model={num_layers: 1, num_units: 32, num_heads: 2, ffn_inner_dim: 64}",
    "data.subwords.vocab_size=400",
    "params={maximum_decoding_length: 4, beam_width: 2, decay_params: {warmup_steps: 1}}",
    "train={batch_size: 100, effective_batch_size: 200, max_step: 3, save_summary_steps: 1, save_checkpoints_steps: 1}",
]  # fmt: skip
read_trace = gpu_trace.read


def run_on(gpu, program, *arguments, status=0, stdin="", environment=None, **settings):
    """`settings` are the simulator's, without GPU_SIM_. A violation fails any run that should succeed."""
    settings = {f"GPU_SIM_{name.upper()}": str(value) for name, value in settings.items()}
    result = subprocess.run(
        [BUILD / "simulator/with-gpu", gpu, program, *map(str, arguments)],
        cwd=REPO, env={**os.environ, "OMP_NUM_THREADS": "1", **(environment or {}), **settings},
        input=stdin, capture_output=True, text=True, check=False, timeout=1200,
    )  # fmt: skip
    assert result.returncode == status, result.stdout[-4000:] + result.stderr[-4000:]
    return result


def simulate(gpu, *arguments, status=0, **options):
    result = run_on(gpu, BINARY, "--device", "cuda", *arguments, status=status, **options)
    assert status != 0 or ("VIOLATION" not in result.stderr and "self-test" not in result.stderr), result.stderr
    return result
