#!/usr/bin/env bash
# usage: data_prep.sh CORPUS SET
set -euo pipefail
folder=$1/full_corpus_newsplit/$2 dir=data/$2
mkdir -p "$dir"
for file in "$folder"/*.wav; do echo "$(basename "$file" .wav) cat $file |"; done >"$dir/wav.scp"
sed -E 's/^(([^_]*)[^ ]*) .*/\1 \2/' "$dir/wav.scp" >"$dir/utt2spk"
utils/utt2spk_to_spk2utt.pl <"$dir/utt2spk" >"$dir/spk2utt"

# Tokenises standard input, and puts the ids before it.   usage: table CASE LANG
table() {
    tokenizer.perl -l "$2" -q | paste -d " " <(cut -f 1 -d " " "$dir/wav.scp") - >"$dir/text.$1.$2"
}

for lang in mb fr; do
    awk 1 "$folder"/*."$lang" | normalize-punctuation.perl -l "$lang" >"$dir/$lang.norm"
    table tc "$lang" <"$dir/$lang.norm"
    lowercase.perl <"$dir/$lang.norm" | table lc "$lang"
    lowercase.perl <"$dir/$lang.norm" | remove_punctuation.pl | table lc.rm "$lang"
done
utils/fix_data_dir.sh --utt_extra_files "$(cd "$dir" && echo text.*)" "$dir"
utils/validate_data_dir.sh --no-feats --no-text "$dir"
