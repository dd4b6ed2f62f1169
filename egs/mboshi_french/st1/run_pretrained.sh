#!/usr/bin/env bash
# The recipe on a frozen w2v-BERT 2.0, with an n-gram model of the transcripts. It takes run.sh's options.
exec ./run.sh --pretrained facebook/w2v-bert-2.0 --pretrained-layers 14 --speeds '' --src-ngram-order 7 \
    --n-models 2 --asr-config conf/w2v_bert/asr.yaml --mt-config conf/quick/mt.yaml \
    --train-config2 conf/w2v_bert/joined.yaml --preprocess-config conf/w2v_bert/specaug.yaml "$@"
