#!/usr/bin/env bash
# Installs the dependencies and builds build/bin/nmt-train.
# Usage: scripts/build.sh [--cpu | --cuda] [--tests] [--werror]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
# shellcheck source=scripts/variants.sh
source "$repo/scripts/variants.sh"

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

build_variant "$variant" "$repo/build/$variant" "$target" -DNMT_WERROR="$werror"
mkdir -p "$repo/build/bin"
for program in nmt-train mpiexec; do ln -sf "../$variant/bin/$program" "$repo/build/bin/$program"; done
say "Built $repo/build/bin/nmt-train ($variant)"
