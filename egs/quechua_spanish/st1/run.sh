#!/usr/bin/env bash
# IWSLT's task of Quechua speech to Spanish text, constrained. See ./run.sh --help and RESULTS.md.
# shellcheck disable=SC2034,SC2154  # recipe_stages.sh reads the options, and sets others
set -euo pipefail
. ./path.sh
. ./cmd.sh
. recipe_options.sh

src_lang=que
tgt_lang=spa
src_letters="'"
tgt_case=lc.rm      # as the task is scored
tokenised=false
test_sets=valid     # stage 7 translates the test set
text_set=text_only

speeds="0.9 1.0 1.1"
maxframes=3900
maxchars=700
first_config=conf/first.yaml
piece_seconds=6
nbpe=400
src_bpemode=char
src_ngram_order=7
preprocess_config=conf/specaug.yaml
asr_config=conf/asr.yaml
mt_config=conf/mt.yaml
n_average=1         # the rate falls to 0, so the last snapshot is the one to keep
use_valbest_average=false
confidence=true

downloaded=downloads/IWSLT2024_Quechua_data

download() {
    clone https://github.com/Llamacha/IWSLT2024_Quechua_data "$downloaded"
}

prepare_data() {
    local root=${corpus:-$downloaded}
    espst make_data data --corpus "$root/que_spa_constrained" --tasks asr,st --text-set "$text_set" \
        --text "$root"/additional_mt_text/magazine/kallpa.{qu,es} \
        --src-lang "$src_lang" --src-letters "$src_letters" --tgt-lang "$tgt_lang" --tgt-case "$tgt_case"
}

. recipe_stages.sh
run_stages "$@"
if wanted 7; then local/submit.sh "${corpus:-$downloaded}" "$expdir"; fi
