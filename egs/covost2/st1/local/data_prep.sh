#!/usr/bin/env bash
# Makes data/SET.   usage: data_prep.sh CORPUS SET SRC_LANG TGT_LANG SRC_CASE TGT_CASE
set -euo pipefail
corpus=$1 name=$2 src=$3 tgt=$4 src_case=$5 tgt_case=$6
dir=data/$name translations=$corpus/covost_v2.${src}_$tgt.tsv clips=$corpus/$src/validated.tsv
for file in "$translations" "$clips"; do
    [ -f "$file" ] ||
        { echo "$0: error: $file: no such file; check --corpus and the languages" >&2; exit 1; }
done

rm -rf "$dir"
mkdir -p "$dir"
# Both tables name their columns, and share `path`. As in the published results, training also
# takes the split train_covost, but dev and test leave out dev_covost and test_covost.
audio=$(cd "$corpus/$src/clips" && pwd) awk -F '\t' -v dir="$dir" -v set="$name" '
    { sub(/\r$/, "") }
    FNR == 1 { for (i = 1; i <= NF; i++) column[$i] = i; next }
    { path = $column["path"] }
    NR == FNR {
        if ($column["split"] == set || (set == "train" && $column["split"] == "train_covost"))
            translation[path] = $column["translation"]
        line[path] = FNR
        next
    }
    path in translation {
        speaker = substr($column["client_id"], 1, 16)
        id = speaker "-" substr(path, 1, length(path) - 4)
        print id, ENVIRON["audio"] "/" path >(dir "/wav.scp")
        print id, speaker >(dir "/utt2spk")
        print id, line[path] >(dir "/utt2line")
        print id, $column["sentence"] >(dir "/source")
        print id, translation[path] >(dir "/target")
        delete translation[path]
    }
    END {
        for (path in translation) missing++
        if (missing) print "WARNING: validated.tsv lacks " missing " clips of " set \
            ", so this may not be version 4 of Common Voice" >"/dev/stderr"
    }' "$translations" "$clips"
[ -f "$dir/wav.scp" ] ||
    { echo "$0: error: $clips: has no clip of the split $name; use Common Voice 4" >&2; exit 1; }
espst tokenize_text --lang "${src%-*}" --case "$src_case" "$dir/source" "$dir/text.$src_case.$src"
espst tokenize_text --lang "${tgt%-*}" --case "$tgt_case" "$dir/target" "$dir/text.$tgt_case.$tgt"
rm "$dir/source" "$dir/target"
fix_data_dir.sh "$dir"
