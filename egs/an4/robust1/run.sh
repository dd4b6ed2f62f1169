#!/usr/bin/env bash
# Enhancement, and recognition in noise, on CMU's AN4. See ./run.sh --help and RESULTS.md.
# shellcheck disable=SC2034  # the stages read the options
set -euo pipefail
. ./path.sh
. ./cmd.sh
. recipe_options.sh

n_valid=100         # the first this many training utterances are held out for validation
noise=              # a folder of your own noise, instead of babble, coloured and modulated noise
snr_low=0           # the range of signal-to-noise ratios, in dB
snr_high=10

task=asr
train_set=train_nodev
test_sets=test_noisy  # or valid_noisy, for tuning
src_lang=en
src_case=tc
speeds="0.9 1.0 1.1"
nbpe=200
preprocess_config=conf/specaug.yaml
n_average=1         # the rate falls to 0, so the last snapshot is the one to keep
use_valbest_average=false

download() {
    clone https://github.com/cmusphinx/an4 downloads/an4
}

prepare_data() {
    local name
    local/data_prep.sh "${corpus:-downloads/an4}" train
    local/data_prep.sh "${corpus:-downloads/an4}" test
    hold_out "$n_valid"
    rm -rf data/noise data/{valid,test}_noisy
    espst make_noise data/noise --speech "data/$train_set" --recordings "$noise"
    for name in valid test; do
        espst mix_noise "data/$name" "data/${name}_noisy" --noise "data/noise/$name" \
            --snr-low "$snr_low" --snr-high "$snr_high"
    done
}

. recipe_stages.sh
. local/systems.sh
run_stages "$@"
