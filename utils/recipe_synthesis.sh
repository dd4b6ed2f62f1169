# shellcheck shell=bash
# The stages of a recipe for speech synthesis. Source this after recipe_stages.sh. Each system is an
# experiment, exp/SYSTEM, trained by conf/SYSTEM.yaml. A run.sh sets these further options:
#
#   systems        which of transformer, fastspeech and deepvoice3 to train, beside the vocoder
#   judge          the recogniser that scores the speech; empty for none
#   judge_flags    for `espst score_synthesis`
#
# shellcheck disable=SC2034,SC2154  # the options, and the names that the other files use

task=asr  # the data is laid out as a recogniser's
bpemode=char
frames_a_step=1
metric=loss
trans_model=model.loss.best

make_features() {
    local name
    if [ -n "$speeds" ]; then die "--speeds would change the voices; give it as ''"; fi
    for name in "$train_set" "$valid_set" $test_sets; do
        espst make_spectra --nj "$nj" "data/$name" "exp/make_spectra/$name" fbank
    done
    frames_a_step=4 filter_by_length --no_feat false  # so that maxframes counts these frames
    list_features
}

has_system() {
    [[ " $systems " = *" $1 "* ]]
}

# Sets `model` to a system's.   usage: choose_system SYSTEM
choose_system() {
    choose_model "exp/$1/results"
}

# usage: queue_synthesis SYSTEM [FLAG]...
queue_synthesis() {
    queue_system "$1" tts "conf/$1.yaml" 1 "${@:2}"
}

# FastSpeech must wait for its teacher, and the vocoder then has a core to itself.
train_model() {
    local gpus system queued=() expdir=exp
    require "$(dump_of "$train_set.filtered")/$json.json" 2
    gpus=$(gpus_or_default "$ngpu")
    [[ -z $tag$train_config2 && $train_config = conf/train.yaml ]] ||
        die "each system has its own config and folder; edit conf/SYSTEM.yaml, or copy the recipe"
    for system in $systems; do
        case $system in
            transformer | deepvoice3) queue_synthesis "$system" ;;
            fastspeech) ;;
            *) die "--systems takes transformer, fastspeech and deepvoice3, not '$system'" ;;
        esac
    done
    [ ${#queued[@]} -eq 0 ] || run_queued train_first
    queued=()
    if has_system fastspeech; then
        choose_system transformer
        queue_synthesis fastspeech --teacher "$model"
    fi
    queue_synthesis vocoder
    run_queued train_second
}

# Sets `model`, and `vocoder` unless the system needs none.   usage: choose_voice SYSTEM
choose_voice() {
    choose_system vocoder
    vocoder=$model
    [[ $1 = transformer || $1 = fastspeech ]] || vocoder=
    [ "$1" = vocoder ] || choose_system "$1"
    echo "${vocoder:+vocoder: $vocoder}" >"exp/$1/pack.yaml"
}

# usage: judge_speech NAME FOLDER SET [FLAG]...
judge_speech() {
    local name=$1
    [ -n "$judge" ] || return 0
    [[ $test_sets != *" "* ]] || name+=_$3
    echo -n "$name: "
    # shellcheck disable=SC2086  # several words
    espst score_synthesis "$2" "data/$3/$source_text" --judge "$judge" --src-lang "$src_lang" \
        --ngpu "$gpus" --summary exp/summary.json --set "$name" $judge_flags "${@:4}"
}

decode_and_score() {
    local gpus name system expdir vocoder
    gpus=$(gpus_or_default "$dec_ngpu")
    for name in $test_sets; do
        judge_speech recordings "data/$name" "$name" --out "exp/recordings/$name"
        for system in vocoder $systems; do
            expdir=exp/$system
            choose_voice "$system"
            rm -f "$(decoding_of "$name")"/*.{trn,txt}  # no earlier score may pass for this
            $decode_cmd --gpu "$gpus" "$(decoding_of "$name")/decode.log" \
                tts_decode.py --config "$decode_config" --ngpu "$gpus" --model "$model" --vocoder "$vocoder" \
                --json "$(dump_of "$name")/$json.json" --out "$(decoding_of "$name")"
            judge_speech "${system/vocoder/resynthesis}" "$(decoding_of "$name")" "$name"
        done
    done
}

pack() {
    local system vocoder
    for system in $systems; do
        choose_voice "$system"
        espst pack "$model" --output "exp/$system/model.espst"
    done
    [ -z "$systems" ] || ln -sf "${systems%% *}/model.espst" exp/model.espst
    echo "use a model:    espst speak --model exp/model.espst TEXT"
    echo "see the runs:   espst report ."
}
