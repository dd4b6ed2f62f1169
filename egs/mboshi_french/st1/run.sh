#!/usr/bin/env bash
# Mboshi speech to French text (Godard et al., LREC 2018). See ./run.sh --help and RESULTS.md.
# shellcheck disable=SC2034  # recipe_stages.sh reads the options
set -euo pipefail
. ./path.sh
. ./cmd.sh
. recipe_options.sh
. local/corpus.sh

speeds="0.9 1.0 1.1"
preprocess_config=conf/specaug.yaml

. recipe_stages.sh
run_stages "$@"
