# Stages -1 to 2: data directories, features, dictionaries and JSON. See recipe_stages.sh.

hold_out() { espst hold_out --n-valid "$@" data/train "data/$valid_set" "data/$train_set"; }  # N [--random]

clone() {  # URL FOLDER, unless that has been done
    [ ! -d "$2" ] || return 0
    rm -rf "$2.partial"
    git clone --depth 1 "$1" "$2.partial" || die "the download failed; get the corpus another way and give --corpus DIR"
    mv "$2.partial" "$2"
}

make_data() {
    local name failed=false
    prepare_data
    for name in $sets; do espst check --maxchars "$maxchars" "data/$name" || failed=true; done
    if $failed; then die "mend the errors above, and run from stage 0"; fi
}

filter_by_length() {  # [FLAG]...: into data/SET.filtered. A test set is never filtered
    for name in "$training" "$valid_set" $unpaired; do
        remove_longshortdata.sh --maxframes $((maxframes * frames_a_step / 4)) --maxchars "$maxchars" \
            --no_feat "$no_feat" "$@" "data/$name" "data/$name.filtered"
    done
}

make_features() {
    for name in ${speeds:+"$train_set" $unpaired_set}; do
        espst perturb_speed --speeds "$speeds" "data/$name" "data/${name}_sp"
    done
    for name in "$training" "$valid_set" $test_sets $unpaired; do
        espst "$extractor" ${frozen:+--model "$frozen" --layers "$pretrained_layers" --ngpu "$dec_ngpu"} --nj "$nj" \
            "data/$name" "exp/make_fbank/$name" fbank
    done
    filter_by_length --no_feat false
    if $fine_tune; then list_features; else dump_features; fi
}

list_features() { for name in $dumped_sets; do mkdir -p "$(dump_of "$name")"; cp "data/$name/feats.scp" "$_"; done; }

dump_features() {
    [ -z "$inputs_from" ] || espst copy_cmvn "$inputs_from" "data/$training/cmvn.ark"
    [ -n "$inputs_from" ] || compute-cmvn-stats "scp:data/$training.filtered/feats.scp" "data/$training/cmvn.ark"
    for name in $dumped_sets; do
        dump.sh --nj "$nj" --do_delta "$do_delta" --filetype "$filetype" "data/$name/feats.scp" \
            "data/$training/cmvn.ark" "exp/dump_feats/$name" "$(dump_of "$name")"
    done
}

write_json() {  # SET FILE [SOURCE_TEXT]
    espst make_json --task "$task" --feat "$(dump_of "$1")/feats.scp" --tgt-lang "$tgt_lang" --src-lang "$src_lang" \
        --text "${target_text:+data/$1/$target_text}" --dict "$dict" --bpemodel "$bpemodel" --nlsyms "$nlsyms" \
        --src-text "${3:-${source_text:+data/$1/$source_text}}" --src-dict "$src_dict" --src-bpemodel "$src_bpemodel" \
        --src-nlsyms "$src_nlsyms" "data/$1" "$2"
}

make_dictionary_and_json() {
    [ -z "$src_bpemode" ] || espst make_dict --out "$src_dict" --bpemode "$src_bpemode" --nbpe "$src_nbpe" \
        --bpemodel "$src_bpemodel" --nlsyms "$src_nlsyms" --reuse "$inputs_from" --side source "data/$train_set/$source_text"
    espst make_dict --out "$dict" --bpemode "$bpemode" --nbpe "$nbpe" --bpemodel "$bpemodel" --nlsyms "$nlsyms" \
        --reuse "$inputs_from" --side "$dict_side" ${unpaired_text:+"$unpaired_text"} \
        ${target_text:+"data/$train_set/$target_text"} ${shared_text:+"data/$train_set/$shared_text"}
    for name in "$training.filtered" "$valid_set.filtered" $test_sets; do
        write_json "$name" "$(json_of "$name")"
        espst check --dict "$dict" --src-dict "$src_dict" --maxchars "$maxchars" --subsampling "$ctc_step" \
            "$(json_of "$name")"
    done
    [ -z "$unpaired" ] || data2json.sh --untranscribed true --feat "$(dump_of "$unpaired.filtered")/feats.scp" \
        --out "$(json_of "$unpaired.filtered")" "data/$unpaired.filtered" "$dict"
}
