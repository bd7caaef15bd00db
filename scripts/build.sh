#!/usr/bin/env bash
# Installs the dependencies and builds build/bin/nmt-train.
# Usage: scripts/build.sh [--cpu | --cuda] [--tests] [--werror]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# CUDA 13 needs driver 580 and compute capability 7.5.
choose_variant() {
  local card driver capability
  if ! card=$(nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null); then
    echo cpu
    return
  fi
  IFS=', ' read -r driver capability <<<"$card"
  if ((${driver%%.*} >= 580 && ${capability/./} >= 75)); then
    echo cuda
  else
    say "Building for the CPU: CUDA 13 needs driver 580 and an RTX 20 or newer card;" \
      "found driver $driver and compute capability $capability."
    echo cpu
  fi
}

variant='' target=nmt-train werror=OFF
for argument in "$@"; do
  case $argument in
    --cpu | --cuda) variant=${argument#--} ;;
    --tests) target=all ;;
    --werror) werror=ON ;;
    *) fail "unknown option '$argument'. Usage: scripts/build.sh [--cpu | --cuda] [--tests] [--werror]" ;;
  esac
done
variant=${variant:-$(choose_variant)}

# The override lets the CUDA packages install on a machine without a card.
prefix=$(CONDA_OVERRIDE_CUDA=13.0 ensure_environment "$variant" build)
use_toolchain "$prefix"
folder=$repo/build/$variant
options=(-DNMT_WERROR="$werror")
if [[ $variant == cuda ]]; then
  export CUDAHOSTCXX=$CXX
  options+=(-DCUDA_TOOLKIT_ROOT_DIR="$prefix/targets/x86_64-linux" -DCMAKE_CUDA_COMPILER="$prefix/bin/nvcc")
fi
configure "$folder" "$prefix" "${options[@]}"

# A compiler that reads LibTorch's headers takes up to 1.5 GB.
jobs=$(awk -v cores="$(nproc)" '/^MemAvailable/ {n = int($2 / 1500000); print n < 1 ? 1 : n < cores ? n : cores}' /proc/meminfo)
cmake --build "$folder" --target "$target" --parallel "$jobs" >&2
mkdir -p "$repo/build/bin"
ln -sf "../$variant/bin/nmt-train" "$repo/build/bin/nmt-train"
say "Built $repo/build/bin/nmt-train ($variant)"
