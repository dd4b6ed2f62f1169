#!/usr/bin/env bash
# The recipe on a frozen wav2vec 2.0 that has learnt English. It takes run.sh's options.
exec ./run.sh --pretrained facebook/wav2vec2-base-960h --pretrained-layers 9 --speeds '' \
    --preprocess-config conf/specaug_pretrained.yaml "$@"
