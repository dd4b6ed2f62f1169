# shellcheck shell=bash
# Where jobs run: local, slurm or sge (Grid Engine). conf/slurm.conf or conf/queue.conf, in Kaldi's
# format, adapts the options to your cluster. The calls are: COMMAND [--gpu N] [JOB=1:N] LOG PROGRAM...
cmd_backend=${cmd_backend:-local}

case $cmd_backend in
    local) cuda_cmd="run.pl --echo true --append true" decode_cmd="run.pl" ;;
    slurm) cuda_cmd="slurm.pl --mem 16G --append true" decode_cmd="slurm.pl --mem 4G" ;;
    sge) cuda_cmd="queue.pl --mem 16G --append true" decode_cmd="queue.pl --mem 4G" ;;
    *) echo "cmd.sh: cmd_backend is local, slurm or sge, not '$cmd_backend'" >&2; return 1 ;;
esac
export cuda_cmd decode_cmd
