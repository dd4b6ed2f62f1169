#!/usr/bin/env bash
# English TED talks to text in --tgt-lang: MuST-C (Di Gangi et al., 2019). Its licence must be
# accepted to download it, so give --corpus, the folder that holds en-de/ and its like.
# shellcheck disable=SC2034  # recipe_stages.sh reads the options
set -euo pipefail
. ./path.sh
. ./cmd.sh
. recipe_options.sh

valid_set=dev
test_sets="tst-COMMON tst-HE"
src_lang=en
tgt_lang=de
speeds="0.9 1.0 1.1"
nj=32
nbpe=8000
preprocess_config=conf/specaug.yaml
remove_nonverbal=true

prepare_data() {
    [ -n "$corpus" ] || die "give --corpus, the folder that holds en-$tgt_lang/"
    for name in "$train_set" "$valid_set" $test_sets; do
        local/data_prep.sh "$corpus/en-$tgt_lang/data/$name" "data/$name" "$tgt_lang" "$src_case" "$tgt_case"
    done
}

. recipe_stages.sh
run_stages "$@"
