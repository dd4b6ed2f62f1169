#!/usr/bin/env bash
# Common Voice in --src-lang to text in --tgt-lang: CoVoST 2 (Wang et al., 2020). Give --corpus, a
# folder with covost_v2.SRC_TGT.tsv and, as SRC/, version 4 of Common Voice in that language.
# shellcheck disable=SC2034  # recipe_stages.sh reads the options
set -euo pipefail
. ./path.sh
. ./cmd.sh
. recipe_options.sh

valid_set=dev
src_lang=fr
tgt_lang=en
nj=32
nbpe=4000
preprocess_config=conf/specaug.yaml

prepare_data() {
    [ -n "$corpus" ] || die "give --corpus, the folder that holds covost_v2.${src_lang}_$tgt_lang.tsv"
    for name in "$train_set" "$valid_set" $test_sets; do
        local/data_prep.sh "$corpus" "$name" "$src_lang" "$tgt_lang" "$src_case" "$tgt_case"
    done
}

. recipe_stages.sh
run_stages "$@"
