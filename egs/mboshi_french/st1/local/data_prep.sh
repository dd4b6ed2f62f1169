#!/usr/bin/env bash
# Makes data/SET from the corpus, with its own utterance ids.   usage: data_prep.sh CORPUS SET
set -euo pipefail
shopt -s nullglob
name=$2
dir=data/$name

die() {
    echo "$0: error: $*" >&2
    exit 1
}

folder=$1/full_corpus_newsplit/$name
[ -d "$folder" ] || die "$folder: no such folder; give the corpus's top folder as --corpus"
folder=$(cd "$folder" && pwd)
recordings=("$folder"/*.wav)
[ ${#recordings[@]} -gt 0 ] || die "$folder: holds no .wav files; get the whole corpus"

# Prints an utterance's line of a text table.   usage: text_line ID FILE
text_line() {
    local text
    [ -f "$2" ] || die "$2: no such file; get the whole corpus"
    IFS= read -r -d '' text <"$2" || true  # the whole file, so it always meets the end
    printf '%s %s\n' "$1" "${text//[$'\r\n']/ }"
}

rm -rf "$dir" "$dir.partial"
mkdir -p "$dir.partial"
trap 'rm -rf "$dir.partial"' EXIT
for recording in "${recordings[@]}"; do
    id=${recording##*/}
    id=${id%.wav}
    printf '%s %s\n' "$id" "$recording" >&3
    printf '%s %s\n' "$id" "${id%%_*}" >&4
    text_line "$id" "$folder/$id.fr.cleaned" >&5
    text_line "$id" "$folder/$id.mb.cleaned" >&6
done 3>"$dir.partial/wav.scp" 4>"$dir.partial/utt2spk" \
    5>"$dir.partial/text.lc.fr" 6>"$dir.partial/text.lc.mb"
fix_data_dir.sh "$dir.partial"
mv "$dir.partial" "$dir"
