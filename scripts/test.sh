#!/usr/bin/env bash
# Installs the dependencies, builds, and runs every test. Takes build.sh's options.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

"$repo/scripts/build.sh" --tests "$@"
python=$(test_python)
programs=$(dirname "$(realpath "$repo/build/bin/nmt-train")")
run_suite "$programs/core_tests"
run_suite "$programs/engine_tests"
cd "$repo"
"$python" -I -m pytest -q -rs tests/end_to_end
