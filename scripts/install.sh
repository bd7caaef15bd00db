#!/usr/bin/env bash
# Builds nmt-train, and installs it with all that it needs. Afterwards the clone and the package cache may be deleted.
# Usage: scripts/install.sh [--prefix DIR] [--cpu | --cuda]    By default, into ~/.local.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

usage="Usage: scripts/install.sh [--prefix DIR] [--cpu | --cuda]"
destination=$HOME/.local variant=()
while (($# > 0)); do
  case $1 in
    --prefix) destination=${2:-} && shift ;;
    --prefix=*) destination=${1#*=} ;;
    --cpu | --cuda) variant=("$1") ;;
    --help) echo "$usage" && exit ;;
    *) fail "unknown option '$1'. $usage" ;;
  esac
  [[ -n $destination ]] || fail "--prefix needs a folder. $usage"
  shift
done
[[ $destination != \~/* ]] || destination=$HOME/${destination:2}
{ mkdir -p -- "$destination" && [[ -w $destination ]]; } || fail "cannot write to '$destination'. Choose a folder of your own, such as ~/.local."
destination=$(realpath -- "$destination")

"$repo/scripts/build.sh" "${variant[@]}"
folder=$(realpath "$(dirname "$(realpath "$repo/build/bin/nmt-train")")/..")
"$(sed -n 's/^CMAKE_COMMAND:INTERNAL=//p' "$folder/CMakeCache.txt")" --install "$folder" --prefix "$destination" >"$folder/install.log"
env -i "$destination/bin/nmt-train" --version >&2
say "Installed $destination/bin/nmt-train; its manual and example configurations are in $destination/share/nmt-train."
[[ :$PATH: == *":$destination/bin:"* ]] ||
  say "To call it by its name, add this line to ~/.bashrc:  export PATH=$(printf %q "$destination/bin"):\$PATH"
