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
preprocess_config=conf/specaug.yaml

. recipe_stages.sh
run_stages "$@"
