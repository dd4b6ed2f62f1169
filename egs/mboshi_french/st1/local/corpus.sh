# shellcheck shell=bash disable=SC2034,SC2154
# The corpus and its protocol, for the ST, ASR and MT recipes alike.

n_valid=100         # the first this many training utterances are held out for validation

train_set=train_nodev
test_sets=dev
src_lang=mb
tgt_lang=fr
src_case=lc         # the corpus's .cleaned files are lower case, tokenised and escaped
tgt_case=lc
nbpe=500
n_average=3

downloaded=downloads/mboshi-french-parallel-corpus

download() {
    clone https://github.com/besacier/mboshi-french-parallel-corpus "$downloaded"
}

prepare_data() {
    local/data_prep.sh "${corpus:-$downloaded}" train
    local/data_prep.sh "${corpus:-$downloaded}" dev
    hold_out "$n_valid"
}
