#!/usr/bin/env bash
# A made-up task on which unpaired data must help. See ./run.sh --help and RESULTS.md.
# shellcheck disable=SC2034  # the stages read the options
set -euo pipefail
. ./path.sh
. ./cmd.sh
. recipe_options.sh

methods="adversarial eodm pseudo_label"  # to train, beside supervised
n_seeds=3           # runs of each system, whose results are pooled
ngram_flags="--order 2 --top 2000"  # for espst count_ngrams
label_flags="--keep 0.5 --repeat 3"  # for espst pseudo_label
label_rounds=1      # how many times to label the speech, and train on it

task=asr
test_sets="test"    # or valid, for tuning
unpaired_set=unpaired
unpaired_text=data/unpaired.txt
src_lang=cipher
src_case=tc
bpemode=char
frames_a_step=1
n_average=1
metric=cer_ctc

prepare_data() {
    python3 local/make_corpus.py data
}

. recipe_stages.sh
. recipe_unpaired.sh

# The corpus is features already.
make_features() {
    filter_by_length --no_feat false
    list_features
}

# So a model could not listen to a recording.
pack() {
    echo "see the runs:   espst report ."
}

run_stages "$@"
