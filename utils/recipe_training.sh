# Stages 3 and 4: training. See recipe_stages.sh.

member() { if [ "$2" -eq 1 ]; then echo "$1"; else echo "$1$2"; fi; }  # FOLDER NUMBER, in an ensemble
tokens_of() { cut -s -d " " -f 2- "data/$1/$output_text" ${2:+"$2"} | text2token.py -l "$nlsyms" --bpemodel "$bpemodel"; }
write_part() { task=$1 write_json "$2" "$(json_of "$2" "$json.$1")" "${@:3}"; }  # TASK SET [FLAG]...

queue_training() {  # TASK CONFIG JSON FOLDER NUMBER [FLAG]...: adds a command to `queued`
    queued+=("$1_train.py" --config "$2" --outdir "$(member "$4" "$5")" --seed $((seed + $5 - 1)) --minibatches "$N"
        --train-json "$(json_of "$learnt_set" "$3")" --valid-json "$(json_of "$checked_set" "$3")" --n-average "$n_average"
        ${frozen:+--transformer-input-layer linear} ${pretrained_model:+--pretrained-model "$pretrained_model"}
        ${tuned:+--pretrained-encoder "$tuned" --pretrained-layers "$pretrained_layers"} "${@:6}" ";")
}

queue_system() {  # SYSTEM TASK NUMBER [FLAG]...: the same for exp/SYSTEM, by the recipe's configs and dictionaries
    queue_training "$2" "$train_config" "$json" "exp/$1/results" "$3" --dict "$dict" \
        ${src_bpemode:+--src-dict "$src_dict"} ${preprocess_config:+--preprocess-conf "$preprocess_config"} \
        ${ranking:+--average-metric "$ranking"} "${@:4}"
}

run_queued() {  # LOG_NAME [FLAG]...: runs those that are not finished, side by side, and empties the queue
    espst run_trainings --cmd "$cuda_cmd" --ngpu "$ngpu" --resume "$resume" --on-change "$on_change" --held-out "$held_sets" \
        --log "$expdir/$1" --decode-config "$decode_config" --detokenize "$tokenised" --src-lang "$src_lang" \
        --tgt-lang "$tgt_lang" --src-case "$src_case" --src-letters "$src_letters" "${@:2}" -- ${queued[@]+"${queued[@]}"}
    queued=()
}

train_language_model() {
    mkdir -p "$lmdir"; tokens_of "$train_set" "$unpaired_text" >"$lmdir/train.txt"
    tokens_of "$valid_set" >"$lmdir/valid.txt"
    espst run_trainings --cmd "$cuda_cmd" --ngpu "$ngpu" --log "$lmdir/train" -- lm_train.py --config "$lm_config" \
        --outdir "$lmdir" --seed "$seed" --dict "$dict" --train-label "$lmdir/train.txt" --valid-label "$lmdir/valid.txt"
}

label_speech() {  # FOLDER PAIRED_JSON [FLAG]...: by `model` and conf/label.yaml, into FOLDER/train.json
    decode_config=conf/label.yaml decoder=$labeller lmdir='' arpa='' src_arpa='' \
        decode "$unpaired_json" "$1" --ngram-model "$label_lm" "${@:3}"
    espst pseudo_label "$unpaired_json" "$1" "$1/train.json" --paired "$2" --utt2uniq "$unpaired_copies" ${label_flags-}
}

first_pass() {  # a first recogniser cuts the long clips, and labels the speech that has no text
    asr_config=$first_config mt_config='' expdir=$firstdir seed=1 first_model='' labelled_json='' \
        learnt_set=$training.filtered checked_set=$valid_set.filtered pretrain
    for name in ${piece_seconds:+"$training" "$valid_set"}; do
        espst cut_clips "$(json_of "$name.filtered" "$json.asr")" "data/$name".{filtered,cut} "$(dump_of "$name.cut")" \
            --model "$model" --seconds "$piece_seconds" --src-text "$source_text" --text "$target_text" --pairs $text_folders
        write_json "$name.cut" "$(json_of "$name.cut")"; write_part asr "$name.cut"
    done
    [ -z "$labelled_json" ] || label_speech "$firstdir/labels" "$(json_of "$learnt_set" "$json.asr")"
}

pretrain() {  # a recogniser, and a text translator for each model of the ensemble
    local name number queued=()
    for name in ${asr_config:+"$learnt_set" "$checked_set"}; do write_part asr "$name"; done
    [ -z "$asr_config" ] || pretrained_model=$speech_model queue_training asr "$asr_config" "$json.asr" "$expdir/asr" 1 \
        --dict "$src_dict" --preprocess-conf "$preprocess_config" ${first_model:+--init "$first_model"} \
        ${labelled_json:+--train-json "$labelled_json"}
    [ -z "$mt_config" ] || write_part mt "$paired_set" --maxchars "$maxchars" --pairs "${text_set:+data/$text_set}"
    [ -z "$mt_config" ] || write_part mt "$checked_set"
    for number in ${mt_config:+$members}; do
        learnt_set=$paired_set frozen='' tuned='' queue_training mt "$mt_config" "$json.mt" "$expdir/mt" "$number" \
            --dict "$dict" --src-dict "$src_dict"
    done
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
