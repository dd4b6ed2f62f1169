# Stages 5 and 6: decoding, scoring and packing. See recipe_stages.sh.

choose_model() {  # [FLAG]... FOLDER...: averages each one's snapshots. Sets `model` to the first, `others` to the rest
    model=$(espst choose_model --n-average "$n_average" --use-valbest-average "$use_valbest_average" \
        --metric "$metric" --trans-model "$trans_model" "$@")
    IFS=, read -r model others <<<"$model"
}

choose_models() {  # those of `expdir`, which then holds all that decoding and packing need
    choose_model --n-models "$n_models" "$expdir/results"
    espst update_pack_yaml "$expdir" --model "$model" --ensemble "$others" --rnnlm "${lmdir:+$lmdir/rnnlm.model.best}" \
        --decode-config "$decode_config" --detokenize "$tokenised" --src-lang "$src_lang" --tgt-lang "$tgt_lang" \
        --ngram-model "$arpa" --src-ngram-model "$src_arpa" --valid "data/$valid_set"
}

decode() {  # JSON FOLDER [FLAG]...
    espst run_decoding --cmd "$decode_cmd" --ngpu "$dec_ngpu" --nj "$dec_nj" "$1" "$2" -- "$decoder" \
        --config "$decode_config" --verbose "$verbose" --model "$model" ${others:+--ensemble "$others"} \
        ${lmdir:+--rnnlm "$expdir/lm/rnnlm.model.best"} ${arpa:+--ngram-model "$expdir/ngram.arpa"} \
        ${src_arpa:+--src-ngram-model "$expdir/src_ngram.arpa"} "${@:3}"
}

score() {  # NAME FOLDER
    echo "$1:"; set -- --summary exp/summary.json --set "$1" "$2"
    if [ "$task" = asr ]; then score_sclite.sh --wer true --case "$src_case" "$@"; return; fi
    score_bleu.sh --case "$tgt_case" --detokenize "$tokenised" --remove_nonverbal "$remove_nonverbal" \
        --confidence "$confidence" --character_level "$character_level" --src-lang "$src_lang" "$@" "$tgt_lang"
}

decode_and_score() {
    choose_models
    for name in $test_sets; do
        [ -z "$experiment" ] || espst dump_for_model --nj "$nj" --text "${target_text:+data/$name/$target_text}" \
            --src-text "${source_text:+data/$name/$source_text}" "$model" "data/$name" "$(json_of "$name")"
        decode "$(json_of "$name")" "$(decoding_of "$name")" ${asr_config:+--transcripts true}
        score "$name" "$(decoding_of "$name")"
        [ -z "$asr_config" ] || espst score_transcripts "data/$name/$source_text" "$(decoding_of "$name")"
    done
}

pack() {
    [ -f "$expdir/summary.json" ] || choose_models  # or else the pack is of what was scored
    espst pack "$expdir" --output "$expdir/model.espst"
    ln -sf "$expname/model.espst" exp/model.espst
}

cascade() {  # translates what the ASR recipe recognised in each test set, as the system SET_pipeline
    choose_models
    for name in $test_sets; do
        folder=$(dump_of "${name}_pipeline") result=$(get_yaml.py "$asr_recipe/exp/summary.json" "$name.result")
        json2text.py --words true "$asr_recipe/$result" "$dict" "$folder/text.ref" "$folder/text.hyp"
        write_json "$name" "$folder/$json.json" --src-text "$folder/text.hyp"
        decode "$folder/$json.json" "$(decoding_of "$name")_pipeline"
        score "${name}_pipeline" "$(decoding_of "$name")_pipeline"
    done
}
