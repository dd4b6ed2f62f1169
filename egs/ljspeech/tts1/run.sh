#!/usr/bin/env bash
# Speech synthesis on the LJ Speech Dataset (Ito and Johnson, 2017). See ./run.sh --help and RESULTS.md.
# shellcheck disable=SC2034  # the stages read the options
set -euo pipefail
. ./path.sh
. ./cmd.sh
. recipe_options.sh

systems="transformer fastspeech deepvoice3"  # to train, beside the vocoder
judge=openai/whisper-small  # the recogniser that scores the speech; empty for none
judge_flags=        # for espst score_synthesis
n_held_out=250      # utterances in each of valid and test, from the corpus's end

test_sets="test"    # or valid, for tuning
src_lang=en
src_case=lc

download() {
    [ ! -d downloads/LJSpeech-1.1 ] || return 0
    mkdir -p downloads/partial
    curl --fail --location https://data.keithito.com/data/speech/LJSpeech-1.1.tar.bz2 | tar -xj -C downloads/partial ||
        die "the download failed; get the corpus another way and give --corpus DIR"
    mv downloads/partial/LJSpeech-1.1 downloads/
}

prepare_data() {
    python3 local/data_prep.py "${corpus:-downloads/LJSpeech-1.1}" data "$n_held_out"
}

. recipe_stages.sh
. recipe_synthesis.sh
run_stages "$@"
