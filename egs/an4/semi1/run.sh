#!/usr/bin/env bash
# Recognition on CMU's AN4 with a tenth of its transcripts. See ./run.sh --help and RESULTS.md.
# shellcheck disable=SC2034  # the stages read the options
set -euo pipefail
. ./path.sh
. ./cmd.sh
. recipe_options.sh

n_valid=100         # the first this many training utterances are held out for validation
methods="pseudo_label adversarial eodm"  # to train, beside supervised
n_seeds=1           # runs of each system, whose results are pooled
ngram_flags="--order 2 --top 1000"  # for espst count_ngrams
label_flags="--keep 0.85 --repeat 2"  # for espst pseudo_label
label_rounds=3      # how many times to label the speech, and train on it

task=asr
train_set=train_nodev
test_sets="test"    # or valid, for tuning
unpaired_set=unpaired
unpaired_text=data/unpaired.txt
src_lang=en
src_case=tc
speeds="0.85 0.92 1.0 1.08 1.18"
nbpe=200
preprocess_config=conf/specaug.yaml
lm_config=conf/lm.yaml
n_average=1
metric=cer_ctc

download() {
    clone https://github.com/cmusphinx/an4 downloads/an4
}

# Of each ten utterances, one is a pair, six are speech alone, and three are text alone.
divide() {
    local all=data/$train_set
    awk 'NR % 10 ~ /^[258]$/' "$all/text.tc.en" >"$unpaired_text"
    awk 'NR % 10 ~ /^[134679]$/' "$all/utt2spk" >data/unpaired.ids
    awk 'NR % 10 == 0' "$all/utt2spk" >data/paired.ids
    subset_data_dir.sh --utt-list data/unpaired.ids "$all" "data/$unpaired_set"
    rm "data/$unpaired_set/text.tc.en"
    mv "$all" data/undivided
    subset_data_dir.sh --utt-list data/paired.ids data/undivided "$all"
    rm -r data/undivided data/*.ids
}

prepare_data() {
    local/data_prep.sh "${corpus:-downloads/an4}" train
    local/data_prep.sh "${corpus:-downloads/an4}" test
    hold_out "$n_valid"
    divide
}

. recipe_stages.sh
. recipe_unpaired.sh
run_stages "$@"
