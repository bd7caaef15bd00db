#!/usr/bin/env bash
# Builds from Debian's packages and PyTorch's wheel, as on a machine without conda, and trains for a few steps.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
# shellcheck source=scripts/variants.sh
source "$repo/scripts/variants.sh"

has_conda() { false; }

cd "$repo"
folder=$repo/build/without-conda
build_variant cpu "$folder" nmt-train -DNMT_BUILD_TESTS=OFF -DCMAKE_BUILD_TYPE=None
run=$(mktemp -d)
trap 'rm -rf "$run"' EXIT
"$folder/bin/nmt-train" --config configs/demo.yml --model_dir "$run" --log_level WARNING train \
  --set train.max_step=2 train.batch_size=100 train.effective_batch_size=100
say "The build without conda works."
