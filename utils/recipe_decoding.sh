# shellcheck shell=bash
# Stages 5 and 6: decoding, scoring and packing. See recipe_stages.sh.
#
# shellcheck disable=SC2154  # the options, the names derived from them, and cmd.sh's commands

# Sets `model` to the file of one training to decode with.   usage: choose_model FOLDER
choose_model() {
    local results=$1 log=
    require "$results/model.json" 4
    if [ "$n_average" -eq 0 ]; then
        model=$results/$trans_model
        return
    fi
    model=$results/model.last$n_average.avg.best
    if $use_valbest_average; then
        model=$results/model.val$n_average.avg.best log=$results/log
    fi
    average_checkpoints.py --snapshots "$results"/snapshot.* --num "$n_average" \
        --log "$log" --metric "${metric:-bleu}" --out "$model"
}

# Sets `model` to the ensemble's first, and `others` to the rest.
choose_models() {
    local number
    others=
    for ((number = n_models; number >= 1; number--)); do
        choose_model "$(member "$expdir/results" "$number")"
        [ "$number" -eq 1 ] || others=$model${others:+,$others}
    done
    note_for_packing "$model" "$others"
}

# usage: decode JSON FOLDER
decode() {
    local gpus part command=("${task}_trans.py" --trans-json)
    [ "$task" != asr ] || command=(asr_recog.py --recog-json)
    gpus=$(gpus_or_default "$dec_ngpu")
    if [ "$gpus" -gt 0 ]; then dec_nj=1; fi
    splitjson.py --parts "$dec_nj" "$1"
    part=${1%/*}/split${dec_nj}utt/$json.JOB.json
    rm -f "$2"/data.*json "$2"/result*.txt "$2"/log/decode.*.log  # no earlier run may pass for this
    $decode_cmd --gpu "$gpus" JOB=1:"$dec_nj" "$2/log/decode.JOB.log" \
        "${command[@]}" "$part" --config "$decode_config" --ngpu "$gpus" --verbose "$verbose" \
        --model "$model" ${others:+--ensemble "$others"} --result-label "$2/data.JOB.json" \
        ${lmdir:+--rnnlm "$lmdir/rnnlm.model.best"}
    grep -h '^WARNING' "$2"/log/decode.*.log >&2 || true
}

# usage: score NAME FOLDER
score() {
    echo "$1:"
    if [ "$task" = asr ]; then
        score_sclite.sh --wer true --summary exp/summary.json --set "$1" "$2"
    else
        score_bleu.sh --case "$tgt_case" --remove_nonverbal "$remove_nonverbal" --confidence "$confidence" \
            --detokenize "$tokenised" --character_level "$character_level" \
            --summary exp/summary.json --set "$1" "$2" "$tgt_lang"
    fi
}

decode_and_score() {
    local name
    choose_models
    [ -z "$lmdir" ] || require "$lmdir/rnnlm.model.best" 3
    for name in $test_sets; do
        decode "$(dump_of "$name")/$json.json" "$(decoding_of "$name")"
        score "$name" "$(decoding_of "$name")"
    done
}

pack() {
    local verb=translate
    [ "$task" = st ] || verb=transcribe
    [ -n "${model:-}" ] || choose_models
    espst pack "$expdir" --output "$expdir/model.espst"
    ln -sf "$expname/model.espst" exp/model.espst
    echo "use the model:  espst $verb --model exp/model.espst RECORDING"
    printf 'see the run:    espst report %q\n' "$expdir"
}

# Translates what the ASR recipe recognised in each test set, as the system SET_pipeline.
cascade() {
    local name result folder summary=$asr_recipe/exp/summary.json
    [ -f "$summary" ] || die "$summary does not exist; run that recipe first, or give --asr-recipe ''"
    choose_models
    for name in $test_sets; do
        result=$(get_yaml.py "$summary" "$name.result")
        folder=$(dump_of "${name}_pipeline")
        json2text.py --words true "$asr_recipe/$result" "$dict" "$folder/text.ref" "$folder/text.hyp"
        write_json "$name" "$folder/$json.json" "$folder/text.hyp"
        decode "$folder/$json.json" "$(decoding_of "$name")_pipeline"
        score "${name}_pipeline" "$(decoding_of "$name")_pipeline"
    done
}
