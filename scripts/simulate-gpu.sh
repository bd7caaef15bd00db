#!/usr/bin/env bash
# Builds what it needs, then runs the CUDA build of nmt-train on a simulated GPU. See docs/gpu-simulator.md.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
# shellcheck source=scripts/variants.sh
source "$repo/scripts/variants.sh"

usage="Usage: scripts/simulate-gpu.sh [options] 2060|2080Ti|3060|4090|5090 ARGUMENTS...
  --log-only    check and log kernels without running them: fast enough for full-size models, but values mean nothing
  --gpus N      simulate N GPUs of that model
  --trace FILE  write a line for each CUDA call; %p stands for the process"

settings=()
while [[ ${1:-} == -* ]]; do
  case $1 in
    --log-only) settings+=(GPU_SIM_EXECUTE=0) ;;
    --gpus) [[ ${2:-} =~ ^[1-9][0-9]?$ ]] || fail "--gpus needs a number."; settings+=("GPU_SIM_COUNT=$2") && shift ;;
    --trace) [[ -n ${2:-} ]] || fail "--trace needs a file."; settings+=("GPU_SIM_TRACE=$2") && shift ;;
    --help) echo "$usage" && exit ;;
    *) fail "unknown option '$1'."$'\n'"$usage" ;;
  esac
  shift
done
case ${1:-} in
  2060 | 2080Ti | 3060 | 4090 | 5090) ;;
  *) fail "'${1:-}' is not a GPU that can be simulated."$'\n'"$usage" ;;
esac

mkdir -p "$repo/build"
(
  flock 8
  build_simulator "$1" "nmt-train gpu_simulator"
) </dev/null 8>"$simulated.lock" >&2
exec env "${settings[@]}" "$simulated/simulator/with-gpu" "$1" "$simulated/bin/nmt-train" "${@:2}"
