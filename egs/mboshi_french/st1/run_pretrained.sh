#!/usr/bin/env bash
# The recipe on a frozen w2v-BERT 2.0. It takes run.sh's options.
exec ./run.sh --pretrained facebook/w2v-bert-2.0 --pretrained-layers 14 --speeds '' \
    --asr-config conf/w2v_bert/asr.yaml --train-config2 conf/w2v_bert/joined.yaml \
    --preprocess-config conf/w2v_bert/specaug.yaml "$@"
