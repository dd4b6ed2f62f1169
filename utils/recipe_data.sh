# shellcheck shell=bash
# Stages -1 to 2: data directories, features, dictionaries and JSON. See recipe_stages.sh.
#
# shellcheck disable=SC2154  # the options, the names derived from them, and cmd.sh's commands

# Clones a corpus, unless that has been done.   usage: clone URL FOLDER
clone() {
    [ ! -d "$2" ] || return 0
    rm -rf "$2.partial"
    git clone --depth 1 "$1" "$2.partial" ||
        die "the download failed; get the corpus another way and give --corpus DIR"
    mv "$2.partial" "$2"
}

# Splits data/train into N utterances, for validation, and the rest.   usage: hold_out N [--random]
hold_out() {
    local total
    total=$(($(wc -l <data/train/utt2spk)))
    [[ $1 =~ ^[0-9]+$ && $1 -lt $total ]] ||
        die "--n-valid must be a number below the $total training utterances, not '$1'"
    subset_data_dir.sh "${2:---first}" data/train "$1" "data/$valid_set"
    filter_scp.pl --exclude "data/$valid_set/utt2spk" data/train/utt2spk >data/train.kept
    subset_data_dir.sh --utt-list data/train.kept data/train "data/$train_set"
    rm data/train.kept
}

# Stage 1 runs each command in wav.scp, and names all that fail.
make_data() {
    local name failed=false
    prepare_data
    for name in "$train_set" "$valid_set" $test_sets $unpaired_set; do
        espst check --pipes false --maxchars "$maxchars" "data/$name" || failed=true
    done
    if $failed; then die "mend the errors above, and run from stage 0"; fi
}

# Sets are filtered by length, into data/SET.filtered; a test set never is.
filter_by_length() {
    local name most=$((maxframes * frames_a_step / 4))
    for name in "$training" "$valid_set" $unpaired; do
        remove_longshortdata.sh --maxframes "$most" --maxchars "$maxchars" "$@" \
            "data/$name" "data/$name.filtered"
    done
}

make_features() {
    local name extract=(make_fbank.sh)
    if $pitch; then extract=(make_fbank_pitch.sh); fi
    [ -z "$pretrained" ] || extract=(espst make_pretrained --model "$pretrained" --layers "$pretrained_layers")
    if $fine_tune; then extract=(espst make_waveforms); fi
    if [ -n "$speeds" ]; then
        espst perturb_speed --speeds "$speeds" "data/$train_set" "data/$training"
        [ -z "$unpaired" ] || espst perturb_speed --speeds "$speeds" "data/$unpaired_set" "data/$unpaired"
    fi
    for name in "$training" "$valid_set" $test_sets $unpaired; do
        "${extract[@]}" --nj "$nj" "data/$name" "exp/make_fbank/$name" fbank
    done
    filter_by_length --no_feat false
    if $fine_tune; then list_features; else dump_features; fi
}

list_features() {
    local name
    for name in "${dumped_sets[@]}"; do
        mkdir -p "$(dump_of "$name")"
        cp "data/$name/feats.scp" "$(dump_of "$name")"
    done
}

dump_features() {
    local name
    compute-cmvn-stats "scp:data/$training.filtered/feats.scp" "data/$training/cmvn.ark"
    for name in "${dumped_sets[@]}"; do
        dump.sh --nj "$nj" --do_delta "$do_delta" --filetype "$filetype" "data/$name/feats.scp" \
            "data/$training/cmvn.ark" "exp/dump_feats/$name" "$(dump_of "$name")"
    done
    cp "data/$training/cmvn.ark" "$(dump_of "$training.filtered")"  # other features will replace that one
}

# usage: write_first_output SET FILE TEXT DICT BPEMODEL NLSYMS LANGUAGE
write_first_output() {
    local features=()
    [ "$task" = mt ] || features=(--feat "$(dump_of "$1")/feats.scp")
    data2json.sh --bpecode "$5" --nlsyms "$6" "${features[@]}" --text "data/$1/$3" --lang "$7" \
        --out "$2" "data/$1" "$4"
}

# usage: write_asr_json SET FILE
write_asr_json() {
    write_first_output "$1" "$2" "$source_text" "$src_dict" "$src_bpemodel" "$src_nlsyms" "$src_lang"
}

# usage: write_json SET FILE [SOURCE_TEXT]
write_json() {
    if [ "$task" = asr ]; then
        write_asr_json "$1" "$2"
        return
    fi
    write_first_output "$1" "$2" "$target_text" "$dict" "$bpemodel" "$nlsyms" "$tgt_lang"
    [ ! -f "${3:-}" ] ||
        update_json.sh --bpecode "$src_bpemodel" --nlsyms "$src_nlsyms" --text "$3" "$2" "data/$1" "$src_dict"
}

# usage: make_dictionary DICT MODE PIECES BPEMODEL NLSYMS TEXT...
make_dictionary() {
    espst make_dict "${@:6}" --out "$1" --bpemode "$2" --nbpe "$3" --bpemodel "$4" --nlsyms "$5"
    echo "$1: $(wc -l <"$1") tokens"
}

make_dictionary_and_json() {
    local name file shared=$source_text step=0
    [ -z "$src_lang" ] || step=$frames_a_step  # CTC learns transcripts alone
    require "data/$training.filtered" 1
    if [ -n "$src_bpemode" ]; then
        make_dictionary "$src_dict" "$src_bpemode" "$src_nbpe" "$src_bpemodel" "$src_nlsyms" "data/$train_set/$source_text"
        shared=
    fi
    make_dictionary "$dict" "$bpemode" "$nbpe" "$bpemodel" "$nlsyms" ${unpaired_text:+"$unpaired_text"} \
        ${target_text:+"data/$train_set/$target_text"} ${shared:+"data/$train_set/$shared"}
    for name in "$training.filtered" "$valid_set.filtered" $test_sets; do
        file=$(dump_of "$name")/$json.json
        write_json "$name" "$file" "${source_text:+data/$name/$source_text}"
        espst check --dict "$dict" --src-dict "$src_dict" --maxchars "$maxchars" --subsampling "$step" "$file"
    done
    [ -z "$unpaired" ] || data2json.sh --untranscribed true --feat "$(dump_of "$unpaired.filtered")/feats.scp" \
        --out "$(dump_of "$unpaired.filtered")/$json.json" "data/$unpaired.filtered" "$dict"
}
