#!/usr/bin/env bash
# Installs the dependencies and builds build/bin/nmt-train.
# Usage: scripts/build.sh [--cpu | --cuda] [--tests] [--werror]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

variant='' target=nmt-train werror=OFF
for argument in "$@"; do
  case $argument in
    --cpu | --cuda) variant=${argument#--} ;;
    --tests) target=all ;;
    --werror) werror=ON ;;
    *) fail "unknown option '$argument'. Usage: scripts/build.sh [--cpu | --cuda] [--tests] [--werror]" ;;
  esac
done
if [[ $variant != cpu ]]; then
  case $variant:$(cuda_variant) in
    *:cuda | cuda:) variant=cuda ;;
    *:cuda12) variant=cuda12 ;;
    cuda:none) fail "update the NVIDIA driver, or build for the CPU with scripts/build.sh --cpu." ;;
    *) variant=cpu ;;
  esac
fi

# The override lets the CUDA packages install on a machine without a card.
prefix=$(CONDA_OVERRIDE_CUDA=13.0 ensure_environment "$variant" build)
use_toolchain "$prefix"
folder=$repo/build/$variant
options=(-DNMT_WERROR="$werror")
if [[ $variant != cpu ]]; then
  export CUDAHOSTCXX=$CXX
  options+=(-DCUDA_TOOLKIT_ROOT_DIR="$prefix/targets/x86_64-linux" -DCMAKE_CUDA_COMPILER="$prefix/bin/nvcc")
fi
[[ $variant != cuda12 ]] || options+=(-DTORCH_CUDA_ARCH_LIST="6.0;7.0;7.5;8.0;8.6;8.9;9.0;12.0+PTX")
configure "$folder" "$prefix" "${options[@]}"

cmake --build "$folder" --target "$target" --parallel "$(build_jobs)" >&2
mkdir -p "$repo/build/bin"
ln -sf "../$variant/bin/nmt-train" "$repo/build/bin/nmt-train"
# The launcher that goes with this build's MPICH. It finds its helpers by its own path, so a link wouldn't do.
printf '#!/bin/sh\nexec %q "$@"\n' "$prefix/bin/mpiexec" >"$repo/build/bin/mpiexec"
chmod +x "$repo/build/bin/mpiexec"
say "Built $repo/build/bin/nmt-train ($variant)"
