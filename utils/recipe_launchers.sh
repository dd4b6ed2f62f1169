# shellcheck shell=bash
# Sets the launchers for a recipe's cmd_backend. The calls are:
# COMMAND [--gpu N] [JOB=1:N] LOG PROGRAM...
# shellcheck disable=SC2154

case $cmd_backend in
    local) cuda_cmd="run.pl --echo true --append true" decode_cmd="run.pl" ;;
    slurm) cuda_cmd="slurm.pl --mem 16G --append true" decode_cmd="slurm.pl --mem 4G" ;;
    sge) cuda_cmd="queue.pl --mem 16G --append true" decode_cmd="queue.pl --mem 4G" ;;
    *) echo "cmd.sh: cmd_backend is local, slurm or sge, not '$cmd_backend'" >&2; return 1 ;;
esac
export cuda_cmd decode_cmd
