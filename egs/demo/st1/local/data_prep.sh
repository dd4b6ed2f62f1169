#!/usr/bin/env bash
# Makes data/SET from the corpus's SET.tsv.   usage: data_prep.sh CORPUS SET SRC_CASE TGT_CASE
set -euo pipefail
corpus=$1 name=$2 src_case=$3 tgt_case=$4
table=$corpus/$name.tsv
dir=data/$name
[ -f "$table" ] || { echo "$0: error: $table: no such file; check --corpus" >&2; exit 1; }

# The columns are: id, recording, speaker, start, end, english, german.
columns() {
    tail -n +2 "$table" | cut -f "$1"
}

rm -rf "$dir"
mkdir -p "$dir"
columns 1,2,4,5 >"$dir/segments"
columns 1,3 >"$dir/utt2spk"
columns 1 | awk '{ print $1, NR }' >"$dir/utt2line"
columns 2 | sort -u | while read -r recording; do
    printf '%s %s\n' "$recording" "$corpus/$recording.opus"
done >"$dir/wav.scp"
espst tokenize_text --lang en --case "$src_case" <(columns 1,6) "$dir/text.$src_case.en"
espst tokenize_text --lang de --case "$tgt_case" <(columns 1,7) "$dir/text.$tgt_case.de"
fix_data_dir.sh "$dir"
