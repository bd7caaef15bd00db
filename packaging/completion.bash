# shellcheck shell=bash
# Bash completion for nmt-train. The run types and their options come from the program's own --help.
_nmt_train() {
  local program=$1 word=$2 previous=$3 types run_type=() each choices
  types=$("$program" --help 2>/dev/null | sed -n 's/^  \([a-z_]\+\)  .*/\1/p')
  for each in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    if ((${#run_type[@]} == 0)) && grep -qxF -- "$each" <<<"$types"; then run_type=("$each"); fi
  done
  COMPREPLY=()
  if [[ $word == -* ]]; then
    choices=$("$program" "${run_type[@]}" --help 2>/dev/null | sed -n 's/^  \(-. \[ \)\?\(--[a-z_]\+\).*/\2/p')
  elif [[ $previous == --device ]]; then
    choices='auto cpu cuda'
  elif [[ $previous == --format || $previous == --export_format ]]; then
    choices='ctranslate2 ctranslate2_float16 ctranslate2_int8 ctranslate2_int8_float16 argos huggingface peft checkpoint'
  elif [[ $previous == --config || $previous == *_dir || $previous == *_path || $previous == *_file ||
    $previous == --models || $previous == --glossary || $previous == --translation_memory ]]; then
    return
  elif ((${#run_type[@]} == 0)); then
    choices=$types
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _nmt_train nmt-train
