# Stages 4 to 6 of a recipe that compares ways to learn from unpaired data. See docs/unpaired.md.

each_seed() { local number; for ((number = 1; number <= n_seeds; number++)); do "$@" "$number"; done; }
choose_run() { choose_model "$(member "exp/$1/results" "$2")"; }  # SYSTEM NUMBER

queue_unpaired() {  # METHOD NUMBER
    choose_run supervised "$2"
    queue_system "$1" "semi_$task" "$2" --config2 "conf/$1.yaml" --method "$1" --model-init "$model" \
        --unpaired-json "$unpaired_json" --unpaired-text exp/text.txt --ngrams exp/ngrams.txt --text-side "$output_side"
}

queue_pseudo_label() {  # ROUND NUMBER: starts from the model that labels the speech. The last round is exp/pseudo_label
    local teacher=pseudo_label_round$(($1 - 1)) system=pseudo_label_round$1 labels
    [ "$1" -gt 1 ] || teacher=supervised
    [ "$1" -lt "$label_rounds" ] || system=pseudo_label
    labels=$(member "exp/$system/labels" "$2")
    choose_run "$teacher" "$2"
    label_speech "$labels" "$(json_of "$learnt_set")" ${lmdir:+--rnnlm "$lmdir/rnnlm.model.best"}
    queue_system "$system" "$task" "$2" --config2 conf/pseudo_label.yaml --enc-init "$model" --train-json "$labels/train.json"
}

train_model() {
    local method round queued=() expdir=exp
    tokens_of "$train_set" "$unpaired_text" >exp/text.txt
    espst count_ngrams exp/text.txt exp/ngrams.txt $ngram_flags
    each_seed queue_system supervised "$task"
    run_queued train_supervised
    for method in ${methods/pseudo_label/}; do each_seed queue_unpaired "$method"; done
    for ((round = 1; round <= label_rounds; round++)); do
        [[ $methods != *pseudo_label* ]] || each_seed queue_pseudo_label "$round"
        run_queued "train_round$round"
    done
}

decode_run() {  # SYSTEM SET NUMBER: with no language model, so that the scores are of what the system has learnt
    local run=_seed$3
    [ "$n_seeds" -gt 1 ] || run=
    choose_run "$1" "$3"
    lmdir='' decode "$(json_of "$2")" "$folder$run"
    score "$(key_of "$1" "$2")$run" "$folder$run"
    results+=("$folder$run/data.json")
}

decode_and_score() {  # every run has the same references, so the pooled error rate is the mean of the runs'
    for system in supervised $methods; do for name in $test_sets; do
        expdir=exp/$system results=() folder=$(decoding_of "$name")
        each_seed decode_run "$system" "$name"
        [ "$n_seeds" -gt 1 ] || continue
        mkdir -p "${folder}_pooled"; concat_json_multiref.py "${results[@]}" >"${folder}_pooled/data.json"
        score "$(key_of "$system" "$name")" "${folder}_pooled"
    done; done
}

pack() {
    for system in supervised $methods; do
        expdir=exp/$system lmdir='' choose_models
        espst pack "exp/$system" --output "exp/$system/model.espst"
    done
    echo "see the runs:   espst report ."
}
