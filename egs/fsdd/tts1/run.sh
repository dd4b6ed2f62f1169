#!/usr/bin/env bash
# Speech synthesis on strings of digits from the Free Spoken Digit Dataset. See ./run.sh --help and RESULTS.md.
# shellcheck disable=SC2034  # the stages read the options
set -euo pipefail
. ./path.sh
. ./cmd.sh
. recipe_options.sh

systems="transformer fastspeech deepvoice3"  # to train, beside the vocoder
judge=openai/whisper-small  # the recogniser that scores the speech; empty for none
judge_flags="--spell-digits true"  # for espst score_synthesis
n_uses=6            # how many training strings each recording is in

test_sets="test"    # or valid, for tuning
src_lang=en
src_case=lc
n_average=1         # the rate falls to 0, so the last snapshot is the one to keep
use_valbest_average=false

download() {
    clone https://github.com/Jakobovski/free-spoken-digit-dataset downloads/fsdd
}

prepare_data() {
    python3 local/join_digits.py "${corpus:-downloads/fsdd}" data "$n_uses"
}

. recipe_stages.sh
. recipe_synthesis.sh
run_stages "$@"
