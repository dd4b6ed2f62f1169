# Stages -1 to 2: data directories, features, dictionaries and JSON. See recipe_stages.sh.

hold_out() { espst hold_out --n-valid "$@" data/train "data/$valid_set" "data/$train_set"; }  # N [--random]
clone() { espst clone "$@"; }  # URL FOLDER
list_features() { for name in $dumped_sets; do mkdir -p "$(dump_of "$name")"; cp "data/$name/feats.scp" "$_"; done; }

make_data() {
    prepare_data
    espst check --maxchars "$maxchars" $set_folders || die "mend the errors above, and run from stage 0"
}

filter_by_length() {  # [FLAG]...: into data/SET.filtered. A test set is never filtered
    for name in "$training" "$valid_set" $unpaired; do
        remove_longshortdata.sh --maxframes $((maxframes * frames_a_step / 4)) --maxchars "$maxchars" \
            --no_feat "$no_feat" "$@" "data/$name" "data/$name.filtered"
    done
}

trim_training_set() {
    local config=conf/fbank.conf
    [[ $extractor = make_fbank* ]] || config=/dev/null  # a pretrained encoder hears all channels
    espst trim_silence --fbank-config "$config" --nj "$nj" "data/$train_set" "data/$trimmed_set"
}

make_features() {
    [ "$trimmed_set" = "$train_set" ] || trim_training_set
    for name in ${speeds:+"$trimmed_set" $unpaired_set}; do espst perturb_speed --speeds "$speeds" "data/$name"{,_sp}; done
    for name in "$training" "$valid_set" $test_sets $unpaired; do
        espst "$extractor" ${frozen:+--model "$frozen" --layers "$pretrained_layers" --ngpu "$dec_ngpu"} --nj "$nj" \
            "data/$name" "exp/make_fbank/$name" fbank
    done
    filter_by_length --no_feat false
    if [ "$extractor" = make_waveforms ]; then list_features; else dump_features; fi
}

dump_features() {
    [ -z "$inputs_from" ] || espst copy_cmvn "$inputs_from" "data/$training/cmvn.ark"
    [ -n "$inputs_from" ] || compute-cmvn-stats "scp:data/$training.filtered/feats.scp" "data/$training/cmvn.ark"
    for name in $dumped_sets; do
        dump.sh --nj "$nj" --do_delta "$do_delta" --filetype "$filetype" "data/$name/feats.scp" \
            "data/$training/cmvn.ark" "exp/dump_feats/$name" "$(dump_of "$name")"
    done
}

write_json() {  # SET FILE [FLAG]...
    espst make_json --task "$task" --feat "$(dump_of "$1")/feats.scp" --tgt-lang "$tgt_lang" --src-lang "$src_lang" \
        --text "${target_text:+data/$1/$target_text}" --dict "$dict" --bpemodel "$bpemodel" --nlsyms "$nlsyms" \
        --src-text "${source_text:+data/$1/$source_text}" --src-dict "$src_dict" --src-bpemodel "$src_bpemodel" \
        --src-nlsyms "$src_nlsyms" "data/$1" "$2" "${@:3}"
}

make_dictionary_and_json() {
    [ -z "$src_bpemode" ] || espst make_dict --out "$src_dict" --bpemode "$src_bpemode" --nbpe "$src_nbpe" \
        --bpemodel "$src_bpemodel" --nlsyms "$src_nlsyms" --reuse "$inputs_from" --side source $source_tables
    espst make_dict --out "$dict" --bpemode "$bpemode" --nbpe "$nbpe" --bpemodel "$bpemodel" --nlsyms "$nlsyms" --side "$dict_side" \
        --pretrained "$pretrained_model" --reuse "$inputs_from" --tgt-lang "$tgt_lang" ${unpaired_text:+"$unpaired_text"} $dict_tables
    [ -z "$arpa" ] || espst make_ngram_lm -n "$ngram_order" --bpemodel "$bpemodel" "$dict" "$arpa" $output_tables
    [ -z "$src_arpa" ] || espst make_ngram_lm -n "$src_ngram_order" --bpemodel "$src_bpemodel" "$src_dict" "$src_arpa" $source_tables
    for name in "$training.filtered" "$valid_set.filtered" $test_sets; do
        write_json "$name" "$(json_of "$name")"
        espst check --dict "$dict" --src-dict "$src_dict" --maxchars "$maxchars" --subsampling "$ctc_step" "$(json_of "$name")"
    done
    [ -z "$unpaired" ] || write_json "$unpaired.filtered" "$unpaired_json" --untranscribed true
}
