# Stages 3 and 4: training. See recipe_stages.sh.

member() { if [ "$2" -eq 1 ]; then echo "$1"; else echo "$1$2"; fi; }  # FOLDER NUMBER, in an ensemble

queue_training() {  # TASK CONFIG JSON FOLDER NUMBER [FLAG]...: adds a command to `queued`
    queued+=("$1_train.py" --config "$2" --outdir "$(member "$4" "$5")" --seed $((seed + $5 - 1)) --minibatches "$N"
        --train-json "$(json_of "$training.filtered" "$3")" --valid-json "$(json_of "$valid_set.filtered" "$3")"
        ${frozen:+--transformer-input-layer linear} --n-average "$n_average"
        ${tuned:+--pretrained-encoder "$tuned" --pretrained-layers "$pretrained_layers"} "${@:6}" ";")
}

queue_system() {  # SYSTEM TASK NUMBER [FLAG]...: the same for exp/SYSTEM, by the recipe's configs and dictionaries
    queue_training "$2" "$train_config" "$json" "exp/$1/results" "$3" --dict "$dict" \
        ${src_bpemode:+--src-dict "$src_dict"} ${preprocess_config:+--preprocess-conf "$preprocess_config"} \
        ${ranking:+--average-metric "$ranking"} "${@:4}"
}

run_queued() {  # LOG_NAME [FLAG]...: runs those that are not finished, side by side, and empties the queue
    espst run_trainings --cmd "$cuda_cmd" --ngpu "$ngpu" --resume "$resume" --on-change "$on_change" \
        --log "$expdir/$1" --decode-config "$decode_config" --detokenize "$tokenised" --src-lang "$src_lang" \
        --tgt-lang "$tgt_lang" --src-case "$src_case" --src-letters "$src_letters" "${@:2}" -- ${queued[@]+"${queued[@]}"}
    queued=()
}

tokens_of() {  # SET [FURTHER_TABLE]: prints the outputs as tokens, one sentence a line
    cut -s -d " " -f 2- "data/$1/$output_text" ${2:+"$2"} |
        if [ -n "$bpemodel" ]; then spm_encode --model "$bpemodel"; else text2token.py -l "$nlsyms"; fi
}

train_language_model() {
    mkdir -p "$lmdir"; tokens_of "$train_set" "$unpaired_text" >"$lmdir/train.txt"
    tokens_of "$valid_set" >"$lmdir/valid.txt"
    espst run_trainings --cmd "$cuda_cmd" --ngpu "$ngpu" --log "$lmdir/train" -- lm_train.py --config "$lm_config" \
        --outdir "$lmdir" --seed "$seed" --dict "$dict" --train-label "$lmdir/train.txt" --valid-label "$lmdir/valid.txt"
}

pretrain() {  # a recogniser, and a text translator for each model of the ensemble
    local name number queued=() valid=$valid_set.filtered speech=(--preprocess-conf "$preprocess_config")
    if [ -n "$asr_config" ]; then
        for name in "$training.filtered" "$valid"; do task=asr write_json "$name" "$(json_of "$name" "$json.asr")"; done
        queue_training asr "$asr_config" "$json.asr" "$expdir/asr" 1 --dict "$src_dict" "${speech[@]}"
    fi
    if [ -n "$mt_config" ]; then  # it gains nothing from the copies at other speeds
        remove_longshortdata.sh --no_feat true --maxchars "$maxchars" "data/$train_set" "data/$train_set.text"
        task=mt write_json "$train_set.text" "$(json_of "$training.filtered" "$json.mt")"
        task=mt write_json "$valid" "$(json_of "$valid" "$json.mt")"
        for number in $members; do
            frozen='' tuned='' queue_training mt "$mt_config" "$json.mt" "$expdir/mt" "$number" --dict "$dict" \
                --src-dict "$src_dict"
        done
    fi
    resume=$resume_pretraining run_queued pretrain
    n_average=1 use_valbest_average=false choose_model ${asr_config:+"$expdir/asr"} ${mt_config:+"$expdir"/mt*}
}

train_model() {
    local number queued=() last=model.last1.avg.best
    for number in $members; do
        queue_system "$expname" "$task" "$number" ${train_config2:+--config2 "$train_config2"} \
            ${asr_model:+--enc-init "$asr_model"} ${mt_model:+--dec-init "$mt_model"} \
            ${asr_config:+--enc-init "$expdir/asr/$last" --enc-init-mods "$enc_init_mods"} \
            ${mt_config:+--dec-init "$(member "$expdir/mt" "$number")/$last" --dec-init-mods "$dec_init_mods"} \
            ${untranscribed:+--asr-weight 0 --mt-weight 0}
    done
    run_queued train --flags "$train_flags"
}
