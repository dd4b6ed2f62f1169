#!/usr/bin/env bash
# Makes a data directory from one set.   usage: data_prep.sh SET_FOLDER DIR LANG SRC_CASE TGT_CASE
set -euo pipefail
folder=$1 dir=$2 lang=$3 src_case=$4 tgt_case=$5
stem=$folder/txt/${folder##*/}

die() {
    echo "$0: error: $*" >&2
    exit 1
}

for file in "$stem".{yaml,en,"$lang"}; do
    [ -f "$file" ] || die "$file: no such file; check --corpus and --tgt-lang"
    [ "$(awk 'END {print NR}' "$file")" -eq "$(grep -c . "$stem.yaml")" ] ||
        die "$file: does not have a line for each segment of $stem.yaml; unpack the corpus again"
done

rm -rf "$dir"
mkdir -p "$dir"
# A line is `- {duration: 3.5, offset: 16.08, speaker_id: spk.1, wav: ted_1.wav}`. Ids are those of
# ESPnet1, as are the rules: a segment lasts at least 0.2 s, and a repeated one counts once.
tr -d '\r{}:,' <"$stem.yaml" | audio=$(cd "$folder/wav" && pwd) awk -v dir="$dir" '{
    for (i = 2; i < NF; i += 2) field[$i] = $(i + 1)
    number = field["wav"]
    gsub(/[^0-9]/, "", number)
    talk = sprintf("ted_%05d", number)
    start = field["offset"]
    end = start + field["duration"]
    if (end - start < 0.2) {
        start = (start + end) / 2 > 0.1 ? (start + end) / 2 - 0.1 : 0
        end = start + 0.2
    }
    id = sprintf("%s_%07d_%07d", talk, 1000 * start, 1000 * end)
    print id >(dir "/ids")
    if (!seen[talk]++) print talk, ENVIRON["audio"] "/" field["wav"] >(dir "/wav.scp")
    if (seen[id]++) next
    printf "%s %s %.2f %.2f\n", id, talk, start, end >(dir "/segments")
    print id, talk >(dir "/utt2spk")
    print id, NR >(dir "/utt2line")
}'

# usage: text_table LANG CASE
text_table() {
    espst tokenize_text --lang "$1" --case "$2" \
        <(tr '\r' ' ' <"$stem.$1" | paste -d " " "$dir/ids" - | awk '!seen[$1]++') "$dir/text.$2.$1"
}

text_table en "$src_case"
text_table "$lang" "$tgt_case"
rm "$dir/ids"
fix_data_dir.sh "$dir"
