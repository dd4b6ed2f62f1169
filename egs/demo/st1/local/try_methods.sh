#!/usr/bin/env bash
# Trains and scores each config in conf/methods. Run it from the recipe's folder; RESULTS.md has
# the figures. The last two need the hf extra, and download openai/whisper-tiny.
set -euo pipefail
# shellcheck source=egs/demo/st1/path.sh
. ./path.sh

# usage: try NAME [OPTION]...
try() {
    echo "==== $*"
    ./run.sh --stage 4 --tag "$1" --train-config2 "conf/methods/$1.yaml" --n-average 0 "${@:2}"
}

# Trains on the references of no utterance, but on what a model makes of them.   usage: distil MODEL
distil() {
    local json=dump/train.filtered/deltafalse/data_bpe400.lc.rm_tc.json
    st_trans.py --model "$1" --trans-json "$json" --result-label exp/taught/data.json
    espst distil_json --keep-references false "$json" exp/taught exp/taught/train.json
    mv exp/taught/train.json "$json"
    echo "==== distilled"
    ./run.sh --stage 4 --tag distilled
}

./run.sh --stop-stage 2
try hierarchical --decode-config conf/methods/decode_joint.yaml
try encoder
try encoder --stage 5 --decode-config conf/methods/decode_ensemble.yaml
try teacher
distil exp/train_tc_pytorch_hierarchical/results/model.acc.best
try compression --stage 2 --src-bpemode bpe --src-nbpe 200
try pretrained --stage 1 --pretrained openai/whisper-tiny --tag frozen
try pretrained --stage 1 --pretrained openai/whisper-tiny --pretrained-layers 1 --fine-tune true
./run.sh --stage 1 --stop-stage 2  # puts the references and the filterbanks back
