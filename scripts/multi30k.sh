#!/usr/bin/env bash
# Trains English to German on Multi30k, and scores the validation and 2016 test sets.
# Usage: scripts/multi30k.sh [FOLDER] [nmt-train options...]
# FOLDER holds train, val and test_2016_flickr, as .en and .de, plain or gzip. Without it they are downloaded.
# Multi30k (Elliott, Frank, Sima'an and Specia, 2016) is for non-commercial research and education.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

download() {
  local url=https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw
  local name
  mkdir -p "$folder"
  for name in {train,val,test_2016_flickr}.{en,de}.gz; do
    [[ -f $folder/$name ]] && continue
    say "Downloading $name"
    curl --fail --silent --show-error --location --output "$folder/$name.partial" "$url/$name" ||
      fail "could not download $url/$name. If you have the corpus, give its folder: scripts/multi30k.sh FOLDER"
    mv "$folder/$name.partial" "$folder/$name"
  done
}

corpus_file() {
  local path
  for path in "$folder/$1" "$folder/$1.gz"; do
    if [[ -f $path ]]; then
      realpath "$path"
      return
    fi
  done
  fail "'$folder' holds neither $1 nor $1.gz. Give Multi30k's data/task1/raw folder, or no folder to download it."
}

# As a YAML string, whatever characters the path has.
setting() { printf "%s='%s'" "$1" "${2//\'/\'\'}"; }

if [[ $# -gt 0 && $1 != -* ]]; then
  folder=$1
  shift
else
  folder=$cache/multi30k
  download
fi
declare -A file
for name in {train,val,test_2016_flickr}.{en,de}; do file[$name]=$(corpus_file "$name"); done

[[ -x $repo/build/bin/nmt-train ]] || "$repo/scripts/build.sh"
run=("$repo/build/bin/nmt-train" --config "$repo/configs/multi30k.yml"
  --set "$(setting model_dir "$repo/runs/multi30k")"
  "$(setting data.train_features_file "${file[train.en]}")" "$(setting data.train_labels_file "${file[train.de]}")"
  "$(setting data.eval_features_file "${file[val.en]}")" "$(setting data.eval_labels_file "${file[val.de]}")" "$@")

"${run[@]}" train --with_eval
echo "Validation set:"
"${run[@]}" eval
echo "Test set (2016):"
"${run[@]}" --set eval.save_eval_predictions=false eval \
  --features_file "${file[test_2016_flickr.en]}" --labels_file "${file[test_2016_flickr.de]}"
