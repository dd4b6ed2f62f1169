#!/usr/bin/env bash
# Makes data/SET from the corpus's lists.   usage: data_prep.sh CORPUS SET
set -euo pipefail
lists=$1/etc/an4_$2 dir=data/$2
for file in "$lists.fileids" "$lists.transcription"; do
    [ -f "$file" ] ||
        { echo "$0: error: $file: no such file; give the corpus's top folder as --corpus" >&2; exit 1; }
done
audio=$(cd "$1/wav" && pwd)

rm -rf "$dir"
mkdir -p "$dir"
# A path is FOLDER/SPEAKER/NAME. An id is SPEAKER-NAME, so that a speaker's ids are neighbours.
tr -d '\r' <"$lists.fileids" | audio=$audio awk -F / -v dir="$dir" 'NF == 3 {
    print $2 "-" $3, ENVIRON["audio"] "/" $0 ".wav" >(dir "/wav.scp")
    print $2 "-" $3, $2 >(dir "/utt2spk")
}'
# A line is `<s> WORDS </s> (NAME)`, and a name is PROMPT-SPEAKER-MICROPHONE.
tr -d '\r' <"$lists.transcription" | sed 's|</*s>||g' | awk 'NF {
    name = substr($NF, 2, length($NF) - 2)
    split(name, parts, "-")
    $NF = ""
    print parts[2] "-" name, $0
}' >"$dir/text.tc.en"
fix_data_dir.sh "$dir"
