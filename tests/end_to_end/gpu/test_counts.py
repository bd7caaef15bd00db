"""The benchmark that counts on the simulator, for a toy model."""

import re

from simulator import BUILD
from test_benchmarks import benchmark


def test_the_estimates_are_compared_with_a_search(tmp_path):
    # In place of simulate-gpu.sh, which would build. Its arguments are --log-only --trace FILE GPU.
    (tmp_path / "simulate").write_text(f"""#!/bin/bash
GPU_SIM_EXECUTE=0 exec {BUILD}/simulator/with-gpu "$4" {BUILD}/bin/nmt-train "${{@:5}}"
""")
    (tmp_path / "simulate").chmod(0o755)
    changes = f"script.SIMULATE = '{tmp_path}/simulate'; script.GPUS = {{'2060': '6GiB'}}"
    output = benchmark("simulated", "estimates", "train.effective_batch_size=2000", changes=changes)
    assert re.search(r"^\| RTX 2060 \| big \| 2,000 \| \+0.0% \| \+0.0% \|", output, re.MULTILINE)
