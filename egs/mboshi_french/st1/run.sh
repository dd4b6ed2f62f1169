#!/usr/bin/env bash
# Mboshi speech to French text (Godard et al., LREC 2018). See ./run.sh --help and RESULTS.md.
# shellcheck disable=SC2034  # st_stages.sh reads the options
set -euo pipefail
. ./path.sh
. ./cmd.sh
. st_options.sh

n_valid=100         # the first this many training utterances are held out for validation

train_set=train_nodev
test_sets=dev
src_lang=mb
tgt_lang=fr
src_case=lc         # the corpus's .cleaned files are lower case, tokenised and escaped
tgt_case=lc
speeds="0.9 1.0 1.1"
n_average=3
nbpe=500
preprocess_config=conf/specaug.yaml

downloaded=downloads/mboshi-french-parallel-corpus

download() {
    [ ! -d "$downloaded" ] || return 0
    rm -rf "$downloaded.partial"
    git clone --depth 1 https://github.com/besacier/mboshi-french-parallel-corpus "$downloaded.partial" ||
        die "the download failed; get the corpus another way and give --corpus DIR"
    mv "$downloaded.partial" "$downloaded"
}

prepare_data() {
    local total
    local/data_prep.sh "${corpus:-$downloaded}" train
    local/data_prep.sh "${corpus:-$downloaded}" dev
    total=$(($(wc -l <data/train/utt2spk)))
    [[ $n_valid =~ ^[0-9]+$ && $n_valid -lt $total ]] ||
        die "--n-valid must be a number below the $total training utterances, not '$n_valid'"
    subset_data_dir.sh --first data/train "$n_valid" data/valid
    subset_data_dir.sh --last data/train $((total - n_valid)) data/train_nodev
}

. st_stages.sh
run_stages "$@"
