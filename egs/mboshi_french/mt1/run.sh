#!/usr/bin/env bash
# Mboshi text to French text, and the cascade from ../asr1. See ./run.sh --help and RESULTS.md.
# shellcheck disable=SC2034  # recipe_stages.sh reads the options
set -euo pipefail
. ./path.sh
. ./cmd.sh
. recipe_options.sh
. local/corpus.sh

task=mt
nbpe=3000           # so that most words are whole, and few are made up
src_bpemode=char
n_average=1         # the rate falls to 0, so the last snapshot is the one to keep
use_valbest_average=false
if [ -f ../asr1/exp/summary.json ]; then asr_recipe=../asr1; fi

. recipe_stages.sh
run_stages "$@"
