# shellcheck shell=bash
# How jobs are launched: COMMAND [--gpu N] [JOB=1:N] LOG PROGRAM...
# run.pl uses this machine. Any launcher with that interface can take its place.
export cuda_cmd="run.pl --echo true --append true"
export decode_cmd="run.pl"
