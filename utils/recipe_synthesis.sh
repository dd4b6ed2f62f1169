# The stages of a recipe for speech synthesis, to source after recipe_stages.sh. See docs/synthesis.md.

task=asr bpemode=char frames_a_step=1 metric=loss trans_model=model.loss.best  # the data is laid out as a recogniser's

make_features() {
    for name in $sets; do espst make_spectra --nj "$nj" "data/$name" "exp/make_spectra/$name" fbank; done
    frames_a_step=4 filter_by_length  # so that maxframes counts these frames
    list_features
}

queue_voice() { train_config=conf/$1.yaml preprocess_config='' queue_system "$1" tts 1 "${@:2}"; }  # SYSTEM [FLAG]...

train_model() {  # FastSpeech must wait for its teacher, and the vocoder then has a core to itself
    local system queued=() expdir=exp
    for system in ${systems/fastspeech/}; do queue_voice "$system"; done
    run_queued train_first
    if [[ $systems = *fastspeech* ]]; then choose_model exp/transformer/results; queue_voice fastspeech --teacher "$model"; fi
    queue_voice vocoder
    run_queued train_second
}

choose_voice() {  # SYSTEM: sets `expdir` and `model`, and `vocoder` to the run's own copy, if it needs one
    expdir=exp/$1 vocoder=
    if [[ $1 = transformer || $1 = fastspeech ]]; then choose_model exp/vocoder/results; vocoder=$model; fi
    choose_model "$expdir/results"
    espst update_pack_yaml "$expdir" --model "$model" --vocoder "$vocoder"
    vocoder=${vocoder:+$expdir/vocoder/${vocoder##*/}}
}

judge_speech() {  # NAME FOLDER SET [FLAG]...
    [ -z "$judge" ] || espst score_synthesis "$2" "data/$3/$source_text" --judge "$judge" --src-lang "$src_lang" \
        --ngpu "$dec_ngpu" --summary exp/summary.json --set "$(key_of "$1" "$3")" $judge_flags "${@:4}"
}

decode_and_score() {
    for name in $test_sets; do
        judge_speech recordings "data/$name" "$name" --out "exp/recordings/$name"
        for system in vocoder $systems; do
            choose_voice "$system"
            espst run_decoding --cmd "$decode_cmd" --ngpu "$dec_ngpu" "$(json_of "$name")" "$(decoding_of "$name")" \
                -- tts_decode.py --config "$decode_config" --model "$model" --vocoder "$vocoder"
            judge_speech "${system/vocoder/resynthesis}" "$(decoding_of "$name")" "$name"
        done
    done
}

pack() {
    for system in $systems; do choose_voice "$system"; espst pack "$model" --output "$expdir/model.espst"; done
    [ -z "$systems" ] || ln -sf "${systems%% *}/model.espst" exp/model.espst
    printf '%s\n' "use a model:    espst speak --model exp/model.espst TEXT" "see the runs:   espst report ."
}
