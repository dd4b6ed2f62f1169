# shellcheck shell=bash disable=SC2034,SC2154
# The corpus and its protocol, for the ST, ASR and MT recipes alike.

n_valid=100         # this many training utterances are held out for validation
held_out=first      # or random, for tuning, which leaves out those whose transcripts training has

train_set=train_nodev
test_sets=dev
src_lang=mb
tgt_lang=fr
src_case=lc         # the corpus's .cleaned files are lower case, tokenised and escaped
tgt_case=lc

downloaded=downloads/mboshi-french-parallel-corpus

download() {
    clone https://github.com/besacier/mboshi-french-parallel-corpus "$downloaded"
}

# Many sentences were recorded twice, and memorising them would pass for translating.
hold_out_unseen() {
    hold_out "$n_valid" --random
    awk '{ id = $1; $1 = "" } NR == FNR { seen[$0]; next } !($0 in seen) { print id }' \
        "data/$train_set/text.lc.mb" "data/$valid_set/text.lc.mb" >data/unseen
    subset_data_dir.sh --utt-list data/unseen data/train "data/$valid_set"
}

prepare_data() {
    local/data_prep.sh "${corpus:-$downloaded}" train
    local/data_prep.sh "${corpus:-$downloaded}" dev
    if [ "$held_out" = random ]; then hold_out_unseen; else hold_out "$n_valid"; fi
}
