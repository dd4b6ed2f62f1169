# shellcheck shell=bash
# Stages 4 to 6 of a recipe that compares the ways to learn from `unpaired_set` and `unpaired_text`.
# Source this after recipe_stages.sh. Each system is an experiment, exp/SYSTEM, whose config
# conf/SYSTEM.yaml changes `train_config`. A run.sh sets these further options:
#
#   methods        which of adversarial, eodm and pseudo_label to train, beside `supervised`
#   n_seeds        runs of each system, whose results are pooled
#   ngram_flags    for `espst count_ngrams`
#   label_flags    for `espst pseudo_label`
#   label_rounds   how many times to decode the speech, and train on it
#
# shellcheck disable=SC2034,SC2154  # the options, and the names that the other files use

# usage: queue_run SYSTEM COMMAND NUMBER [FLAG]...
queue_run() {
    queue_system "$1" "$2" "$train_config" "$3" ${src_bpemode:+--src-dict "$src_dict"} \
        --preprocess-conf "$preprocess_config" "${@:4}"
}

# Sets `model` to one run's.   usage: choose_run SYSTEM NUMBER
choose_run() {
    choose_model "$(member "exp/$1/results" "$2")"
}

# usage: queue_unpaired METHOD NUMBER
queue_unpaired() {
    local side=translation
    [ "$task" != asr ] || side=transcript
    choose_run supervised "$2"
    queue_run "$1" "semi_$task" "$2" --config2 "conf/$1.yaml" --method "$1" --model-init "$model" \
        --unpaired-json "$speech" --unpaired-text exp/text.txt --ngrams exp/ngrams.txt --text-side "$side"
}

# The last round is exp/pseudo_label. Each starts from the model that labelled its speech.
# usage: queue_pseudo_label ROUND NUMBER
queue_pseudo_label() {
    local teacher=pseudo_label_round$(($1 - 1)) system=pseudo_label_round$1 labels decode_config=conf/label.yaml
    [ "$1" -gt 1 ] || teacher=supervised
    [ "$1" -lt "$label_rounds" ] || system=pseudo_label
    labels=$(member "exp/$system/labels" "$2")
    choose_run "$teacher" "$2"
    decode "$speech" "$labels"
    # shellcheck disable=SC2086  # several words
    espst pseudo_label "$speech" "$labels" "$labels/train.json" $label_flags \
        --paired "$(dump_of "$training.filtered")/$json.json" ${speeds:+--utt2uniq "data/$unpaired/utt2uniq"}
    queue_run "$system" "$task" "$2" --config2 conf/pseudo_label.yaml --train-json "$labels/train.json" \
        --enc-init "$model"
}

# Runs `COMMAND ARGUMENT... NUMBER` for each seed.   usage: each_seed COMMAND [ARGUMENT]...
each_seed() {
    local number
    for ((number = 1; number <= n_seeds; number++)); do "$@" "$number"; done
}

train_model() {
    local gpus method round speech queued=() expdir=exp
    speech=$(dump_of "$unpaired.filtered")/$json.json
    require "$speech" 2
    gpus=$(gpus_or_default "$ngpu")
    tokens_of "$train_set" "$unpaired_text" >exp/text.txt
    # shellcheck disable=SC2086  # several words
    espst count_ngrams exp/text.txt exp/ngrams.txt $ngram_flags
    each_seed queue_run supervised "$task"
    run_queued train_supervised
    for ((round = 1; round <= label_rounds; round++)); do
        queued=()
        for method in $methods; do
            case $method in
                adversarial | eodm) [ "$round" -gt 1 ] || each_seed queue_unpaired "$method" ;;
                pseudo_label) each_seed queue_pseudo_label "$round" ;;
                *) die "--methods takes adversarial, eodm and pseudo_label, not '$method'" ;;
            esac
        done
        [ ${#queued[@]} -eq 0 ] || run_queued "train_round$round"
    done
}

# usage: decode_run SYSTEM NUMBER
decode_run() {
    local folder
    folder=$(decoding_of "$test_sets")
    [ "$n_seeds" -eq 1 ] || folder+=_seed$2
    choose_run "$1" "$2"
    decode "$(dump_of "$test_sets")/$json.json" "$folder"
    [ "$n_seeds" -eq 1 ] || score "$1_seed$2" "$folder"
}

# Every run has the same references, so the pooled error rate is the mean of the runs'.
pool_runs() {
    local number folder results=()
    folder=$(decoding_of "$test_sets")
    for ((number = 1; number <= n_seeds; number++)); do results+=("${folder}_seed$number/data.json"); done
    rm -rf "$folder"
    mkdir "$folder"
    concat_json_multiref.py "${results[@]}" >"$folder/data.json"
}

# The language model only helps to label, so that the scores are of what each system has learnt.
decode_and_score() {
    local system expdir lmdir=
    for system in supervised $methods; do
        expdir=exp/$system
        each_seed decode_run "$system"
        [ "$n_seeds" -eq 1 ] || pool_runs
        score "$system" "$(decoding_of "$test_sets")"
    done
}

pack() {
    local system lmdir=
    for system in supervised $methods; do
        expdir=exp/$system
        choose_models
        espst pack "$expdir" --output "$expdir/model.espst"
    done
    echo "see the runs:   espst report ."
}
