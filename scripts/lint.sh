#!/usr/bin/env bash
# Checks formatting, and runs the linters and the type checker. With --fix, reformats first.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
# shellcheck source=scripts/variants.sh
source "$repo/scripts/variants.sh"

tools=$(ensure_environment lint)/bin
cd "$repo"
mapfile -t cpp_files < <(find src tests benchmarks -name '*.cc' -o -name '*.h' -o -name '*.cu' -o -name '*.cuh' | sort)

if [[ ${1:-} == --fix ]]; then
  "$tools/clang-format" -i "${cpp_files[@]}"
  "$tools/ruff" format --quiet .
fi
"$tools/clang-format" --dry-run --Werror "${cpp_files[@]}"
"$tools/shellcheck" --external-sources scripts/*.sh packaging/*.bash .ci/run tests/gpu_simulator/{with-gpu,nvidia-smi}
"$tools/biome" lint --error-on-warnings --colors=off src/serve/page >&2
"$tools/ruff" format --check --quiet .
"$tools/ruff" check --quiet .
"$tools/mypy" --strict --no-error-summary benchmarks scripts src

# The simulated build has every C++ file. It is only configured here.
simulated=$repo/build/tidy
build_simulator 4090 ""
timed "clang-tidy" "$tools/python" scripts/cached_tidy.py "$tools/clang-tidy" "$simulated" "$cache/tidy"
say "Lint passed."
