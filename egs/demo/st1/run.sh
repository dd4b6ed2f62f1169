#!/usr/bin/env bash
# English speech to German text, on the small synthetic corpus in corpus/. See ./run.sh --help.
# shellcheck disable=SC2034  # recipe_stages.sh reads the options
set -euo pipefail
. ./path.sh
. ./cmd.sh
. recipe_options.sh

src_lang=en
tgt_lang=de
nj=4
nbpe=400
n_average=3
preprocess_config=conf/specaug.yaml

prepare_data() {
    for name in train valid test; do
        local/data_prep.sh "${corpus:-corpus}" "$name" "$src_case" "$tgt_case"
    done
}

. recipe_stages.sh
run_stages "$@"

if wanted 5; then
    local/show_results.sh "$(decoding_of test)" "$expdir/results"
fi
