#!/usr/bin/env bash
# Checks and times nmt-train on this machine's GPU, beside plain PyTorch, and writes a report as it goes.
# shellcheck disable=SC2329  # The stages are called by their names.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
# shellcheck source=scripts/portable_dependencies.sh
source "$repo/scripts/portable_dependencies.sh"

all_stages=(build tests sanitizer text job search offloading benchmark kernels workers)
# In seconds, so that a stage which hangs leaves time for the others. All depend on the build, so it has none.
declare -A limits=([tests]=240 [sanitizer]=180 [text]=180 [job]=900 [search]=240 [offloading]=400 [benchmark]=1200 [kernels]=180 [workers]=300)
usage="Usage: scripts/gpu-check.sh [STAGE...] [options]
The stages, all of them by default: ${all_stages[*]}
  --build FOLDER               check this build or installed copy, such as build/cuda or ~/.local; needs no CUDA toolkit
  --memory SIZE                stand in for a smaller GPU, such as 11GiB
  --time-limit SECONDS         stop by then, with the report of what was done (default: 3600)
  --stage-limit STAGE=SECONDS  replace one stage's own limit
  --device cuda|cpu            cpu rehearses the check with very small batches
  --output DIR                 for report.md, and gpu-check.tar.gz with all the logs (default: build/gpu-check)
  --python PROGRAM             a Python that has PyTorch (default: python3, or else one is installed)
  --prepare DIR                only gather the other libraries and some text into DIR, for a machine without network or conda
  --dependencies DIR           use what --prepare gathered"

# Only the build and the benchmark need PyTorch.
find_python() {
  if ! is_wanted build && ! is_wanted benchmark; then
    python=${python:-python3}
    return
  fi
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

check_needs_of_build() {
  local tool instead="To check the nmt-train that you have instead, add --build FOLDER."
  for tool in g++ cmake ninja xz nvcc; do
    type -P "$tool" >/dev/null || fail "the build stage needs $tool, which is not on the PATH. $instead"
  done
  if glibc_breaks_nvcc && [[ $(nvcc --version) =~ release\ (12\.|13\.[01],) ]]; then
    fail "this CUDA toolkit doesn't compile with glibc 2.42 or later. $instead"
  fi
}

# Multi30k comes from --dependencies, or else from where the tests find it.
find_text() {
  text=${NMT_TRAIN_TEST_DATA:-$repo/../shared/data}/multi30k
  [[ ! -d $unpacked/multi30k ]] || text=$unpacked/multi30k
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
  [[ $device == cpu || -x $folder/bin/gpu_tests ]] ||
    printf 'Only doctor ran. The GPU tests were NOT RUN, since this build has none; scripts/build.sh --tests makes them.\n\n'
  "$program" --device "$device" doctor | indent || status=1
  [[ $device == cuda && -x $folder/bin/gpu_tests ]] || return "$status"
  for tests in '-Nccl.*' 'Nccl.*'; do # An error in NCCL ends the process.
    "$folder/bin/gpu_tests" --gtest_brief=1 --gtest_filter="$tests" | indent || status=1
  done
  return "$status"
}

# Without the caching allocator, each tensor has bounds of its own. NVIDIA lists false reports from inside cuBLAS, so
# only our kernels are instrumented. But racecheck crashes in cuBLAS's kernels unless it instruments those too.
sanitize() {
  local ours=(--kernel-name kns=nmt)
  [[ $1 != racecheck ]] || ours=()
  PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --tool "$1" "${ours[@]}" --error-exitcode 1 --report-api-errors no \
    --print-limit 10 "$program" --intra_op_parallelism_threads 1 --device cuda doctor >"$logs/$1.log" 2>&1
}

stage_sanitizer() {
  needs_tool compute-sanitizer
  local tool status=0
  declare -A jobs=()
  for tool in memcheck racecheck synccheck; do
    sanitize "$tool" &
    jobs[$tool]=$!
  done
  for tool in "${!jobs[@]}"; do
    wait "${jobs[$tool]}" || status=1
    sed -En "/^=====|FAILED/s/^/$tool: /p" "$logs/$tool.log" | indent
  done
  return "$status"
}

stage_text() { measure gpu_text.py text; }
stage_job() { measure gpu_text.py job; }
stage_search() { measure gpu_stages.py search; }
stage_kernels() { needs_tool ncu && measure gpu_stages.py kernels; }
stage_workers() { measure gpu_workers.py; }

stage_offloading() {
  [[ $device == cuda ]] || { echo "Offloading needs a GPU." && exit "$not_run"; }
  measure gpu_offload.py
}

stage_benchmark() {
  measure gpu.py
  printf '\nThe backends, timed with nothing else running:\n\n'
  NMT_TRAIN_CACHE=$scratch/doctor "$program" --device "$device" doctor | sed -n '/^Self-tests/,$p' | indent
}

measure() {
  "$python" -B -u "$repo/benchmarks/$1" "$program" "$logs" --device "$device" --text "$text" \
    ${memory:+--memory "$memory"} "${@:2}"
}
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
    # The check neither reads the user's timings nor leaves any, and a stage that is killed leaves no files.
    export NMT_TRAIN_CACHE=$scratch TMPDIR=$scratch
    "stage_$stage"
  ) >"$logs/$1.md" 2>"$logs/$1.log" </dev/null &
  set +m
  running[$1]=$!
}

stop_stages() {
  local group
  for group in "${running[@]}"; do { kill -KILL -- "-$group" && wait "$group"; } 2>/dev/null || true; done
  running=()
}

# finish_stage STAGE START: waits for it, and adds it to the report and the archive.
finish_stage() {
  local result=FAILED ending=0 end=$time_limit limit="the time limit"
  if [[ -v limits[$1] ]] && (($2 + limits[$1] < time_limit)); then
    end=$(($2 + limits[$1])) limit="its own limit (see --stage-limit)"
  fi
  while kill -0 "${running[$1]}" 2>/dev/null && ((SECONDS < end && SECONDS < time_limit)); do sleep 0.2 || true; done
  if kill -0 "${running[$1]}" 2>/dev/null; then result="STOPPED by ${interruption:-$limit}"; fi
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
      reason="the check was stopped by ${interruption:-the time limit}"
    elif [[ $stage != build && ! -x $program ]]; then
      reason="nmt-train is not built; add the build stage, or --build FOLDER"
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
folder=$repo/build/wheel unpacked=$repo/build/wheel-dependencies
build=''
while (($# > 0)); do
  [[ $1 != --* || $1 == --help || $# -gt 1 ]] || fail "$1 needs a value."$'\n'"$usage"
  case $1 in
    --build | --device | --memory | --python | --dependencies | --output) declare "${1#--}=$2" && shift ;;
    --time-limit) time_limit=$2 && shift ;;
    --stage-limit)
      [[ $2 =~ ^([a-z]+)=([1-9][0-9]*)$ && -v limits[${BASH_REMATCH[1]}] ]] || fail "--stage-limit takes a stage other than build, and seconds, as in search=600."
      limits[${BASH_REMATCH[1]}]=${BASH_REMATCH[2]} && shift
      ;;
    --prepare) prepare "$2"; exit ;;
    --help) echo "$usage" && exit ;;
    *) [[ " ${all_stages[*]} " == *" $1 "* ]] || fail "'$1' is neither a stage nor an option."$'\n'"$usage"; stages+=("$1") ;;
  esac
  shift
done
[[ $time_limit =~ ^[1-9][0-9]*$ ]] || fail "--time-limit takes a number of seconds."
[[ -z $memory || $memory =~ ^([2-9]|[1-9][0-9]+)(\.[0-9]+)?\ ?GiB$ ]] || fail "--memory takes a size of at least 2GiB, such as 11GiB."
[[ $device == cpu || $device == cuda ]] || fail "--device takes cuda or cpu."
[[ $device == cpu ]] || nvidia-smi >/dev/null 2>&1 || fail "no NVIDIA driver answers. To rehearse without a GPU, add --device cpu."
if [[ -n $build ]]; then
  [[ -x $build/bin/nmt-train ]] || fail "'$build' has no bin/nmt-train. Name a folder such as build/cuda, or ~/.local after scripts/install.sh."
  ! is_wanted build || fail "--build takes the place of the build stage. Leave one of them out."
  folder=$(realpath "$build")
  all_stages=("${all_stages[@]:1}")
fi
program=$folder/bin/nmt-train
((${#stages[@]} > 0)) || stages=("${all_stages[@]}")
if is_wanted build; then check_needs_of_build; fi
find_python
if is_wanted build || [[ -n $dependencies ]]; then unpack_dependencies; fi
find_text
mkdir -p "$output" 2>/dev/null || fail "--output takes a folder, and '$output' can't be made one."
scratch=$(mktemp -d) interruption='' status=0
logs=$scratch/logs
mkdir "$logs"
trap 'stop_stages; rm -rf "$scratch"' EXIT
trap 'interruption="an interruption" time_limit=0' INT TERM # The report still gets what was under way.
# Other runs add to the report of the one that had the build stage.
if is_wanted build || [[ -n $build || ! -f $output/report.md ]]; then
  title="the CPU, as a rehearsal"
  [[ $device == cpu ]] || title=$(nvidia-smi --query-gpu=name,driver_version --format=csv,noheader | sed 's/, /, driver /' | paste -sd';')
  echo "# nmt-train on $title" >"$output/report.md"
  [[ -z ${GPU_SIM_MODEL:-} ]] || printf '\nThis is a rehearsal on the simulator, so no speed here means anything.\n' >>"$output/report.md"
  [[ -z $build ]] || { echo && "$program" --version | indent; } >>"$output/report.md"
elif [[ -f $output/gpu-check.tar.gz ]]; then
  tar --extract --file "$output/gpu-check.tar.gz" --directory "$logs"
fi

# torch.compile fills its cache while the compiler works, and must be gone before anything is timed.
stage_precompile() { measure gpu.py --precompile; }
if is_wanted build && is_wanted benchmark; then start_stage precompile; fi
run_together build
# On a GPU that they share, a backend's timing would be chance. On cores that they share, threads would wait for each other.
OMP_NUM_THREADS=$((($(nproc) + 2) / 3)) NMT_TRAIN_TIMING=0 run_together text sanitizer tests
stop_stages
for stage in job search offloading benchmark kernels workers; do run_together "$stage"; done
archive
say "The report is $output/report.md, and $output/gpu-check.tar.gz has it with the logs."
exit "$status"
