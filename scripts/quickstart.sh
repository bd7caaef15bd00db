#!/usr/bin/env bash
# Builds nmt-train, trains the demo from scratch, and prints its BLEU and a few translations. Takes build.sh's options.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

"$repo/scripts/build.sh" "$@"
cd "$repo"
run=runs/demo
rm -rf "$run"
demo=(build/bin/nmt-train --config configs/demo.yml)
# Far too little memory on purpose, so that the search has a limit to find. A GPU's libraries alone take more.
[[ $(readlink build/bin/nmt-train) == */cuda*/* ]] || demo+=(--set train.memory_limit=32MiB)

"${demo[@]}" train --with_eval
"${demo[@]}" infer --features_file data/test.src --predictions_file "$run/test.out"

printf '\nSentences that the model has never seen:\n'
paste data/test.src "$run/test.out" data/test.tgt |
  awk -F '\t' 'NR <= 4 {printf "\n  source:      %s\n  translation: %s\n  reference:   %s\n", $1, $2, $3}'
printf '\nBLEU on the test set:\n'
build/bin/nmt-train bleu --predictions_file "$run/test.out" --labels_file data/test.tgt
