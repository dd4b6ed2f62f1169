#!/usr/bin/env bash
# One model, with a shorter schedule and an n-gram model of the transcripts. It takes run.sh's options.
exec ./run.sh --n-models 1 --src-ngram-order 7 --asr-config conf/quick/asr.yaml \
    --mt-config conf/quick/mt.yaml --train-config2 conf/quick/joined.yaml "$@"
