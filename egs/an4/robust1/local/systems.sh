# shellcheck shell=bash disable=SC2034,SC2154
# Stages 4 to 6, for several systems. Each is an experiment, exp/SYSTEM.

# Gives the systems that make their own features a copy of each set, as samples.
store_waveforms() {
    local name
    for name in "$@"; do
        subset_data_dir.sh --utt-list "data/$name/utt2spk" "data/$name" "data/$name.wave"
        espst make_waveforms --nj "$nj" "data/$name.wave" "exp/make_fbank/$name" fbank >/dev/null
        data2json.sh --bpecode "$bpemodel" --nlsyms "$nlsyms" --feat "data/$name.wave/feats.scp" \
            --text "data/$name/$source_text" --out "$(json_of "$name" "$json.wave")" "data/$name.wave" "$dict"
    done
}

# Sets `model` to a system's, and `expdir` to its folder.   usage: choose_system NAME
choose_system() {
    expname=$1 expdir=exp/$1
    choose_models
}

# usage: queue_recogniser SYSTEM COMMAND JSON [FLAG]...
queue_recogniser() {
    json=$3 queue_system "$1" "$2" 1 "${@:4}"
}

# usage: queue_enhancer SYSTEM [FLAG]...
queue_enhancer() {
    queued+=(enh_train.py --config conf/enhancer.yaml --outdir "exp/$1/results" --seed "$seed"
        --train-data "data/$training.filtered.wave" --valid-data "data/$valid_set.filtered.wave"
        --n-average "$n_average" --minibatches "$N" "${noisy[@]}" "${@:2}" ";")
}

train_model() {
    local starts joint queued=() expdir=exp
    local noisy=(--noise data/noise/train --snr-low "$snr_low" --snr-high "$snr_high" --fbank-config conf/fbank.conf)
    require "data/noise/train" 0
    store_waveforms "$training.filtered" "$valid_set.filtered"
    queue_enhancer enhanced
    queue_recogniser clean_trained asr "$json"
    run_queued train_apart

    choose_system clean_trained
    starts=("${noisy[@]}" --recogniser-init "$model")
    choose_system enhanced
    joint=("${starts[@]}" --enhancer-init "$model" --config2 conf/joint.yaml)
    expdir=exp
    queue_recogniser joint_gan enh_asr "$json.wave" "${joint[@]}" --config3 conf/joint_gan.yaml
    queue_recogniser joint enh_asr "$json.wave" "${joint[@]}"
    queue_recogniser multi_condition enh_asr "$json.wave" "${starts[@]}" --config2 conf/multi_condition.yaml
    queue_enhancer enhanced_gan --enhancer-init "$model" --config2 conf/enhancer_gan.yaml
    run_queued train_together
}

# Makes data/SET_SYSTEM by an enhancer, and scores it.   usage: enhance_set SYSTEM SET
enhance_set() {
    local copy=data/$2_$1
    choose_system "$1"
    rm -rf "$copy"
    subset_data_dir.sh --utt-list "data/$2/utt2spk" "data/$2" "$copy"
    espst enhance --ngpu "$dec_ngpu" --model "$model" "data/$2"/wav/*.wav --output "$copy/wav/"
    sed "s| data/$2/| $copy/|" "data/$2/wav.scp" >"$copy/wav.scp"
    score_sound "$1" "$2" "$copy"
}

# usage: score_sound NAME SET DATA
score_sound() {
    echo "$(key_of "$1" "$2"):"
    espst score_enhancement "data/${2%_noisy}" "$3" --summary exp/summary.json --set "$(key_of "$1" "$2")"
}

# usage: recognise NAME SYSTEM SET JSON
recognise() {
    choose_system "$2"
    decode "$(json_of "$3" "$4")" "$(decoding_of "$3")"
    score "$(key_of "$1" "${3%_enhanced}")" "$(decoding_of "$3")"
}

# usage: score_set SET
score_set() {
    local name cleaned=$1_enhanced
    score_sound noisy "$1" "data/$1"
    for name in enhanced enhanced_gan; do enhance_set "$name" "$1"; done
    make_fbank.sh --nj "$nj" "data/$cleaned" "exp/make_fbank/$cleaned" fbank
    dump.sh --nj "$nj" "data/$cleaned/feats.scp" "data/$training/cmvn.ark" "exp/dump_feats/$cleaned" "$(dump_of "$cleaned")"
    write_json "$cleaned" "$(json_of "$cleaned")"
    store_waveforms "$1"
    recognise clean_trained clean_trained "$1" "$json"
    recognise cascade clean_trained "$cleaned" "$json"
    for name in multi_condition joint_gan joint; do recognise "$name" "$name" "$1" "$json.wave"; done
}

decode_and_score() {
    local test_set
    for test_set in $test_sets; do score_set "$test_set"; done
}

pack() {
    choose_system joint
    espst pack "$expdir" --output exp/model.espst
    echo "use the model:  espst transcribe --model exp/model.espst RECORDING"
    echo "see the runs:   espst report ."
}
