# shellcheck shell=bash
export train_cmd=run.pl cuda_cmd=run.pl decode_cmd="run.pl --mem 4G"
