#!/usr/bin/env bash
# Checks and times nmt-train on this machine's GPU, beside plain PyTorch, and writes a report as it goes.
# shellcheck disable=SC2329  # The stages are called by their names.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
# shellcheck source=scripts/portable_dependencies.sh
source "$repo/scripts/portable_dependencies.sh"

all_stages=(build tests sanitizer text search benchmark kernels workers)
usage="Usage: scripts/gpu-check.sh [STAGE...] [options]
The stages, all of them by default: ${all_stages[*]}
  --memory SIZE         stand in for a smaller GPU, such as 11GiB
  --time-limit SECONDS  stop by then, with the report of what was done (default: 3600)
  --device cuda|cpu     cpu rehearses the check with very small batches
  --output DIR          for report.md, and gpu-check.tar.gz with all the logs (default: build/gpu-check)
  --python PROGRAM      a Python that has PyTorch (default: python3, or else one is installed)
  --prepare DIR         only gather the other libraries and some text into DIR, for a machine without network or conda
  --dependencies DIR    use what --prepare gathered"

find_python() {
  if "${python:-python3}" -c 'import importlib.util as u, sys; sys.exit(not u.find_spec("torch"))'; then
    python=${python:-python3}
    return
  fi
  [[ -z $python ]] || fail "'$python' has no PyTorch."
  python=$cache/pytorch/bin/python
  [[ -f $cache/pytorch/.complete ]] && return
  say "Installing PyTorch into $cache/pytorch"
  python3 -m venv "$cache/pytorch"
  "$python" -m pip install --quiet torch==2.11.0 numpy || fail "PyTorch could not be installed. Name a Python that has it with --python."
  touch "$cache/pytorch/.complete"
}

unpack_dependencies() {
  [[ ! -f $unpacked/.complete ]] || return 0
  [[ -n $dependencies ]] || (prepare "$cache/dependencies")
  local archives=("${dependencies:-$cache/dependencies}"/dependencies.tar.*)
  [[ -f ${archives[-1]} ]] || fail "'$dependencies' has no dependencies.tar.xz. Make it with --prepare."
  mkdir -p "$unpacked"
  tar --extract --file "${archives[-1]}" --directory "$unpacked"
  touch "$unpacked/.complete"
}

# Each stage prints its part of the report, and logs to standard error.

# Against the wheel, with this machine's own compiler and CUDA toolkit, for its GPUs alone.
stage_build() {
  local torch architectures
  torch=$("$python" -c 'import torch; print(torch.utils.cmake_prefix_path)')
  architectures=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | sort -u | sed 's/$/+PTX/' | paste -sd';') || architectures=7.5
  configure "$folder" "$unpacked" -DCMAKE_PREFIX_PATH="$unpacked;$torch" -DTORCH_CUDA_ARCH_LIST="$architectures" \
    -DCMAKE_CXX_COMPILER_LAUNCHER="$(type -P ccache || true)" -DCMAKE_CXX_STANDARD_LIBRARIES="-L$unpacked/lib"
  cmake --build "$folder" --target nmt-train gpu_tests --parallel "$(build_jobs)" >&2
  "$program" --version | indent
}

stage_tests() {
  local status=0 tests
  "$program" --device "$device" doctor | indent || status=1
  [[ $device == cuda ]] || return "$status"
  for tests in '-Nccl.*' 'Nccl.*'; do # An error in NCCL ends the process.
    "$folder/bin/gpu_tests" --gtest_brief=1 --gtest_filter="$tests" | indent || status=1
  done
  return "$status"
}

# Without the caching allocator, each tensor has bounds of its own.
stage_sanitizer() {
  needs_tool compute-sanitizer
  PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --error-exitcode 1 --report-api-errors no --print-limit 10 \
    "$program" --device cuda doctor | tee -a /dev/stderr | grep '^=====' | indent
}

stage_text() { measure gpu_stages.py text --text "$unpacked/multi30k"; }
stage_search() { measure gpu_stages.py search ${memory:+--memory "$memory"}; }
stage_benchmark() { measure gpu.py ${memory:+--memory "$memory"}; }
stage_kernels() { needs_tool ncu && measure gpu_stages.py kernels; }
stage_workers() { measure gpu_workers.py; }

measure() { "$python" -u "$repo/scripts/benchmarks/$1" "$program" "$logs" --device "$device" "${@:2}"; }
indent() { sed 's/^/    /'; }

# Or else the stage ends, as not run.
not_run=77
needs_tool() {
  [[ $device == cuda && -z ${GPU_SIM_MODEL:-} ]] || { echo "$1 needs a real GPU." && exit "$not_run"; }
  type -P "$1" >/dev/null || { echo "$1, which comes with the CUDA toolkit, is not on the PATH." && exit "$not_run"; }
}

# Each stage is a process group in the background, so that the time limit and Ctrl+C end all of it.
declare -A running=()
start_stage() {
  local stage=$1
  set -m
  (
    trap 'echo $SECONDS >"$logs/$stage.end"' EXIT
    "stage_$stage"
  ) >"$logs/$1.md" 2>"$logs/$1.log" </dev/null &
  set +m
  running[$1]=$!
}

stop_stages() {
  local group
  for group in "${running[@]}"; do kill -KILL -- "-$group" 2>/dev/null || true; done
  running=()
}

# finish_stage STAGE START: waits for it, and adds it to the report and the archive.
finish_stage() {
  local result=FAILED ending=0
  while kill -0 "${running[$1]}" 2>/dev/null && ((SECONDS < time_limit)); do sleep 0.2; done
  if kill -0 "${running[$1]}" 2>/dev/null; then result="STOPPED by the time limit"; fi
  kill -KILL -- "-${running[$1]}" 2>/dev/null || true
  wait "${running[$1]}" 2>/dev/null || ending=$?
  case $ending in
    0) result="done" ;;
    "$not_run") result="NOT RUN" ;;
    *) status=1 ;;
  esac
  unset "running[$1]"
  {
    printf '\n## %s: %s, %d s\n\n' "$1" "$result" $(($(cat "$logs/$1.end" 2>/dev/null || echo $SECONDS) - $2))
    cat "$logs/$1.md"
    ((ending == 0 || ending == not_run)) || { echo && tail -n 25 "$logs/$1.log" | cut -c1-300 | indent; }
  } | tee -a "$output/report.md"
  rm -f "$logs/$1".{md,end}
  archive
}

archive() {
  cp "$output/report.md" "$logs"
  # A stage that runs beside this one may be writing its log, which tar tells with status 1.
  tar --create --gzip --file "$output/gpu-check.tar.gz" --directory "$logs" . 2>/dev/null || (($? == 1))
}

is_wanted() { [[ " ${stages[*]} " == *" $1 "* ]]; }

# run_together STAGE...: runs those of them that were asked for, side by side.
run_together() {
  local stage reason chosen=() start=$SECONDS
  for stage in "$@"; do
    is_wanted "$stage" || continue
    if ((SECONDS >= time_limit)); then
      reason="no time is left"
    elif [[ $stage != build && ! -x $program ]]; then
      reason="nmt-train is not built; that is the build stage"
    else
      start_stage "$stage"
      chosen+=("$stage")
      continue
    fi
    printf '\n## %s: NOT RUN, since %s\n' "$stage" "$reason" | tee -a "$output/report.md"
    status=1
  done
  for stage in "${chosen[@]}"; do finish_stage "$stage" "$start"; done
}

stages=() device=cuda memory='' python='' dependencies='' time_limit=3600 output=$repo/build/gpu-check
folder=$repo/build/wheel unpacked=$repo/build/wheel-dependencies logs=$repo/build/gpu-check-logs
program=$folder/bin/nmt-train
while (($# > 0)); do
  [[ $1 != --* || $1 == --help || $# -gt 1 ]] || fail "$1 needs a value."$'\n'"$usage"
  case $1 in
    --device | --memory | --python | --dependencies | --output) declare "${1#--}=$2" && shift ;;
    --time-limit) time_limit=$2 && shift ;;
    --prepare) prepare "$2"; exit ;;
    --help) echo "$usage" && exit ;;
    *) [[ " ${all_stages[*]} " == *" $1 "* ]] || fail "unknown option '$1'."$'\n'"$usage"; stages+=("$1") ;;
  esac
  shift
done
[[ $time_limit =~ ^[1-9][0-9]*$ ]] || fail "--time-limit takes a number of seconds."
[[ $device == cpu || $device == cuda ]] || fail "--device takes cuda or cpu."
[[ $device == cpu ]] || nvidia-smi >/dev/null 2>&1 || fail "no NVIDIA driver answers. To rehearse without a GPU, add --device cpu."
((${#stages[@]} > 0)) || stages=("${all_stages[@]}")
find_python
if is_wanted build; then unpack_dependencies; fi
mkdir -p "$output"
# A run without the build stage adds to the report of the one that had it.
if is_wanted build || [[ ! -f $output/report.md ]]; then
  rm -rf "$logs"
  title="the CPU, as a rehearsal"
  [[ $device == cpu ]] || title=$(nvidia-smi --query-gpu=name,driver_version --format=csv,noheader | sed 's/, /, driver /' | paste -sd';')
  echo "# nmt-train on $title" >"$output/report.md"
  [[ -z ${GPU_SIM_MODEL:-} ]] || printf '\nThis is a rehearsal on the simulator, so no speed here means anything.\n' >>"$output/report.md"
fi
mkdir -p "$logs"
status=0
trap stop_stages EXIT

# torch.compile fills its cache while the compiler works, and must be gone before anything is timed.
stage_precompile() { measure gpu.py --precompile; }
if is_wanted build && is_wanted benchmark; then start_stage precompile; fi
run_together build
run_together tests sanitizer text
stop_stages
for stage in search benchmark kernels workers; do run_together "$stage"; done
archive
say "The report is $output/report.md, and $output/gpu-check.tar.gz has it with the logs."
exit "$status"
