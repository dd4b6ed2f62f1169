#!/usr/bin/env bash
# Recognition on CMU's AN4: spelled names, numbers and dates. See ./run.sh --help and RESULTS.md.
# shellcheck disable=SC2034  # recipe_stages.sh reads the options
set -euo pipefail
. ./path.sh
. ./cmd.sh
. recipe_options.sh

n_valid=100         # the first this many training utterances are held out for validation

task=asr
train_set=train_nodev
src_lang=en
src_case=tc
speeds="0.9 1.0 1.1"
nbpe=200
n_average=8
metric=loss
preprocess_config=conf/specaug.yaml
lm_config=conf/lm.yaml

download() {
    clone https://github.com/cmusphinx/an4 downloads/an4
}

prepare_data() {
    local/data_prep.sh "${corpus:-downloads/an4}" train
    local/data_prep.sh "${corpus:-downloads/an4}" test
    hold_out "$n_valid"
}

. recipe_stages.sh
run_stages "$@"
