#!/usr/bin/env bash
# Installs the dependencies, builds, and runs every test. Takes build.sh's options.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

"$repo/scripts/build.sh" --tests "$@"
python=$(ensure_environment test)/bin/python
programs=$(dirname "$(realpath "$repo/build/bin/nmt-train")")

# The suites log as the product does, so their output is shown only if they fail.
for suite in core_tests engine_tests; do
  "$programs/$suite" --gtest_brief=1 2>"$programs/$suite.log" || {
    tail -n 30 "$programs/$suite.log" >&2
    exit 1
  }
done
cd "$repo"
"$python" -I -m pytest -q -rs tests/end_to_end
