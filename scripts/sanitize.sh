#!/usr/bin/env bash
# Runs the tests under AddressSanitizer and UndefinedBehaviorSanitizer, and the data pipeline's under ThreadSanitizer.
# Usage: scripts/sanitize.sh [address] [thread]    By default, both.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
# shellcheck source=scripts/variants.sh
source "$repo/scripts/variants.sh"

build_with() {
  build_variant cpu "$folder" "$2" -DNMT_SANITIZE="$1" -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS=-O1
}

cd "$repo"
(($# > 0)) || set -- thread address
for kind in "$@"; do
  folder=$repo/build/sanitize-$kind
  case $kind in
    thread)
      build_with thread core_tests
      # Of all the code with threads, only what is free of LibTorch can be checked: its OpenMP isn't instrumented.
      run_suite "$folder/bin/core_tests"
      ;;
    address)
      build_with address,undefined all
      export UBSAN_OPTIONS=print_stacktrace=1
      run_suite "$folder/bin/core_tests"
      run_suite "$folder/bin/engine_tests"
      NMT_TRAIN_TEST_BINARY=$folder/bin/nmt-train pytest tests/end_to_end --ignore tests/end_to_end/gpu
      ;;
    *) fail "unknown sanitizer '$kind'. Usage: scripts/sanitize.sh [address] [thread]" ;;
  esac
done
say "The sanitizers found nothing."
