#!/usr/bin/env bash
# One model, on two speeds and without most of the silence, for trying out an idea. It takes run.sh's options.
exec ./run.sh --n-models 1 --speeds "0.95 1.05" --trim-silence true \
    --asr-config conf/quick/asr.yaml --decode-config conf/quick/decode.yaml "$@"
