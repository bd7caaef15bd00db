#!/usr/bin/env bash
# Checks and times nmt-train on this machine's card, beside plain PyTorch, and writes a report.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

usage="Usage: scripts/gpu-check.sh [build] [tests] [workers] [benchmark] [options]     (default: all four stages)
  --memory SIZE       stand in for a smaller card, such as 11GiB
  --device cuda|cpu   cpu rehearses the check with very small batches
  --output DIR        for report.md and the logs (default: build/gpu-check)
  --python PROGRAM    a Python that has PyTorch (default: python3, or else one is installed)
  --prepare DIR       only gather the other libraries into DIR, for a machine without network or conda
  --dependencies DIR  use what --prepare gathered"

# Headers, CMake files, and the shared libraries with all that they load.
prepare() {
  local prefix name
  prefix=$(ensure_environment cpu build)
  mkdir -p "$1"
  (
    cd "$prefix"
    shopt -s nullglob
    libraries=(lib/lib{sentencepiece,sentencepiece_train,yaml-cpp,boost_{program_options,container},fmt,icuuc,icui18n,expat,mpi,z,zip,zstd,gtest,gtest_main,gmock,gmock_main}.so*)
    for name in $(ldd "${libraries[@]}" | grep -F "=> $prefix/" | awk '{print $1}' | sort -u); do libraries+=(lib/"${name%%.so*}".so*); done
    printf '%s\n' "${libraries[@]}" include/{absl,boost,fmt,gmock,gtest,nlohmann,unicode,yaml-cpp,expat*.h,mpi*.h,zconf.h,zip.h,zipconf.h,zlib.h,zstd.h,zstd_errors.h,sentencepiece*} \
      lib/cmake/{Boost*,boost_{headers,program_options,container}-*,fmt,GTest,yaml-cpp} share/cmake/nlohmann_json |
      sort -u | tar --create --gzip --files-from -
  ) >"$1/dependencies.tar.gz"
  say "Gathered $(du -m "$1/dependencies.tar.gz" | cut -f1) MB. On the other machine: scripts/gpu-check.sh --dependencies $1"
}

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

# Against the wheel, with this machine's own compiler and CUDA toolkit, for this card alone.
build() {
  local unpacked=$repo/build/wheel-dependencies torch architecture
  if [[ ! -f $unpacked/.complete ]]; then
    [[ -n $dependencies ]] || prepare "${dependencies:=$cache/dependencies}"
    mkdir -p "$unpacked"
    tar --extract --file "$dependencies/dependencies.tar.gz" --directory "$unpacked"
    touch "$unpacked/.complete"
  fi
  torch=$("$python" -c 'import torch; print(torch.utils.cmake_prefix_path)')
  architecture=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | sort -u | paste -sd';') || architecture=7.5
  configure "$folder" "$unpacked" -DCMAKE_PREFIX_PATH="$unpacked;$torch" -DTORCH_CUDA_ARCH_LIST="$architecture" \
    -DCMAKE_CXX_COMPILER_LAUNCHER="$(type -P ccache || true)" -DCMAKE_CXX_STANDARD_LIBRARIES="-L$unpacked/lib"
  cmake --build "$folder" --target nmt-train engine_tests --parallel "$(build_jobs)" >&2
}

tests() {
  local status=0
  {
    "$folder/bin/nmt-train" --device "$device" doctor || status=1
    echo
    "$folder/bin/engine_tests" --gtest_brief=1 --gtest_filter='Card.*' 2>"$output/tests.log" || status=1
  } >"$output/tests.txt" 2>&1
  cat "$output/tests.txt"
  return $status
}

benchmark() {
  "$python" "$repo/scripts/benchmarks/card.py" "$folder/bin/nmt-train" "$output" --device "$device" ${memory:+--memory "$memory"} |
    tee "$output/benchmark.md"
}

workers() {
  "$python" "$repo/scripts/benchmarks/card_workers.py" "$folder/bin/nmt-train" "$output" --device "$device" | tee "$output/workers.md"
}

write_report() {
  {
    printf '# nmt-train on %s\n\n' "$device"
    [[ ! -f $output/tests.txt ]] || sed 's/^/    /' "$output/tests.txt"
    echo
    [[ ! -f $output/benchmark.md ]] || cat "$output/benchmark.md"
    echo
    [[ ! -f $output/workers.md ]] || cat "$output/workers.md"
  } >"$output/report.md"
  say "The report is $output/report.md"
}

stages=() device=cuda memory='' python='' dependencies='' output=$repo/build/gpu-check folder=$repo/build/wheel
while (($# > 0)); do
  [[ $1 != --* || $1 == --help || $# -gt 1 ]] || fail "$1 needs a value."$'\n'"$usage"
  case $1 in
    build | tests | workers | benchmark) stages+=("$1") ;;
    --device | --memory | --python | --dependencies | --output) declare "${1#--}=$2" && shift ;;
    --prepare) prepare "$2"; exit ;;
    --help) echo "$usage" && exit ;;
    *) fail "unknown option '$1'."$'\n'"$usage" ;;
  esac
  shift
done
[[ $device == cpu ]] || nvidia-smi >/dev/null 2>&1 || fail "no NVIDIA driver answers. To rehearse without a card, add --device cpu."
((${#stages[@]} > 0)) || stages=(build tests workers benchmark)
find_python
mkdir -p "$output"
status=0
for stage in "${stages[@]}"; do
  start=$SECONDS
  [[ $stage == build || -x $folder/bin/engine_tests ]] || fail "run the build stage first: scripts/gpu-check.sh build"
  case $stage in
    build) build ;;
    tests) tests || status=1 ;;
    workers) workers || status=1 ;;
    benchmark) benchmark || status=1 ;;
  esac
  say "The $stage stage took $((SECONDS - start)) s."
done
write_report
exit $status
