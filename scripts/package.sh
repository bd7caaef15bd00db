#!/usr/bin/env bash
# Builds the conda package of packaging/recipe.yaml into a channel, by default build/channel.
# Usage: scripts/package.sh [FOLDER]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

channel=$(realpath -m -- "${1:-$repo/build/channel}")
tools=$(ensure_environment package)/bin
CPU_COUNT=$(build_jobs) "$tools/rattler-build" build --recipe "$repo/packaging/recipe.yaml" --channel conda-forge --output-dir "$channel"
say "To install it:  micromamba create --name nmt --channel $(printf %q "$channel") --channel conda-forge nmt-train"
