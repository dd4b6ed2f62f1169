#!/usr/bin/env bash
# Mboshi speech to Mboshi text. See ./run.sh --help and RESULTS.md.
# shellcheck disable=SC2034  # recipe_stages.sh reads the options
set -euo pipefail
. ./path.sh
. ./cmd.sh
. recipe_options.sh
. local/corpus.sh

task=asr
bpemode=char        # four hours are too few for CTC to learn pieces
speeds="0.9 1.0 1.1"
ngram_order=7
preprocess_config=conf/specaug.yaml
n_average=1         # the rate falls to 0, so the last snapshot is the one to keep
use_valbest_average=false

. recipe_stages.sh
run_stages "$@"
