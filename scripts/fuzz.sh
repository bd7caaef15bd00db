#!/usr/bin/env bash
# Fuzzes the parsers with libFuzzer, under AddressSanitizer and UndefinedBehaviorSanitizer.
# Usage: scripts/fuzz.sh [SECONDS [TARGET...]]    By default, 600 seconds of each target.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

seconds=${1:-600}
[[ $seconds =~ ^[1-9][0-9]*$ ]] || fail "'$seconds' is not a number of seconds. Usage: scripts/fuzz.sh [SECONDS [TARGET...]]"
targets=("${@:2}")
((${#targets[@]} > 0)) || targets=(text config checkpoint cache tmx po tables placeholders glossary ctranslate2 weights huggingface
  xliff_job po_job request bundle model_file opennmt_tokenizer)

prefix=$(ensure_environment fuzz build)
use_toolchain "$prefix"
folder=$repo/build/fuzz
CXX=$prefix/bin/clang++ configure "$folder" "$prefix" -DNMT_FUZZ=ON -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS=-O1
cmake --build "$folder" --parallel "$(build_jobs)" >&2

# In memory, since every input is written to files.
scratch=$(mktemp -d -p /dev/shm)
trap 'rm -rf "$scratch"' EXIT
status=0
for target in "${targets[@]}"; do
  log=$folder/$target.log
  if NMT_FUZZ_TARGET=$target NMT_FUZZ_FOLDER=$scratch/$target "$folder/bin/fuzz_parsers" "$scratch/$target/inputs" \
    -max_total_time="$seconds" -max_len=8192 -timeout=20 -close_fd_mask=2 -artifact_prefix="$folder/$target-" 2>"$log"; then
    echo "$target: $(grep -a '^Done' "$log")"
  else
    say "$target: failed. The report is in $log, and the input beside it."
    status=1
  fi
done
exit "$status"
