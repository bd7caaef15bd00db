#!/usr/bin/env bash
# Installs the dependencies, builds, and runs the tests.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
# shellcheck source=scripts/variants.sh
source "$repo/scripts/variants.sh"

usage="Usage: scripts/test.sh [--cpu | --cuda] [--full] [--werror]
  (neither)  the build for this machine; where that has a GPU, its tests run too
  --cpu      the CPU build
  --cuda     the CUDA build's GPU tests, on the simulator
  --full     the long loops at their whole length; with --cuda, all the other tests too"

test_on_cpu() {
  timed "The core tests" run_suite "$programs/core_tests"
  timed "The engine tests" run_suite "$programs/engine_tests"
  timed "The command-line tests" pytest tests/end_to_end --ignore tests/end_to_end/gpu
}

simulates=false werror=OFF build_options=()
for argument in "$@"; do
  case $argument in
    --cuda) simulates=true ;;
    --full) export NMT_TRAIN_TEST_FULL=1 ;;
    --werror) werror=ON && build_options+=("$argument") ;;
    --cpu | --tests) build_options+=("$argument") ;;
    --help) echo "$usage" && exit ;;
    *) fail "unknown option '$argument'."$'\n'"$usage" ;;
  esac
done
cd "$repo"
test_python >/dev/null # So that a failure to install it comes before the build.
if $simulates; then
  timed "The build" build_simulator 4090 "simulator_tests ${NMT_TRAIN_TEST_FULL:+all}" -DNMT_WERROR="$werror"
  programs=$simulated/bin
  export NMT_TRAIN_TEST_BINARY=$programs/nmt-train
  timed "The GPU tests" pytest tests/end_to_end/gpu
  [[ -z ${NMT_TRAIN_TEST_FULL:-} ]] || test_on_cpu
else
  timed "The build" scripts/build.sh --tests "${build_options[@]}"
  programs=$(dirname "$(realpath build/bin/nmt-train)")
  test_on_cpu
  [[ ! -x $programs/gpu_tests ]] || timed "The GPU tests" run_suite "$programs/gpu_tests"
fi
