#!/usr/bin/env bash
# Builds the conda package of packaging/recipe.yaml into a channel, by default build/channel.
# Usage: scripts/package.sh [--cpu | --cuda] [FOLDER]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

variant=cpu
case ${1:-} in
  --cpu | --cuda) variant=${1#--} && shift ;;
  -*) fail "unknown option '$1'. Usage: scripts/package.sh [--cpu | --cuda] [FOLDER]" ;;
esac
channel=$(realpath -m -- "${1:-$repo/build/channel}")
tools=$(ensure_environment package)/bin
# The override lets the CUDA packages install on a machine without a GPU.
NMT_TRAIN_VARIANT=$variant CONDA_OVERRIDE_CUDA=13.0 CPU_COUNT=$(build_jobs) \
  "$tools/rattler-build" build --recipe "$repo/packaging/recipe.yaml" --channel conda-forge --output-dir "$channel"
say "To install it:  micromamba create --name nmt --channel $(printf %q "$channel") --channel conda-forge 'nmt-train=*=$variant*'"
