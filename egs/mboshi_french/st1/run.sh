#!/usr/bin/env bash
# Mboshi speech to French text (Godard et al., LREC 2018). See ./run.sh --help and RESULTS.md.
# shellcheck disable=SC2034  # recipe_stages.sh reads the options
set -euo pipefail
. ./path.sh
. ./cmd.sh
. recipe_options.sh
. local/corpus.sh

speeds="0.9 1.0 1.1"
nbpe=3000           # so that most words are whole, and few are made up
src_bpemode=char
src_ngram_order=7
preprocess_config=conf/specaug.yaml
asr_config=conf/asr.yaml
mt_config=conf/mt.yaml
n_models=3
n_average=1         # the rate falls to 0, so the last snapshot is the one to keep
use_valbest_average=false
confidence=true

. recipe_stages.sh
run_stages "$@"
