# Sets the launchers for a recipe's cmd_backend. A call is: COMMAND [--gpu N] [JOB=1:N] LOG PROGRAM...
case $cmd_backend in
    local) export cuda_cmd="run.pl --echo true --append true" decode_cmd="run.pl" ;;
    slurm) export cuda_cmd="slurm.pl --mem 16G --append true" decode_cmd="slurm.pl --mem 4G" ;;
    sge) export cuda_cmd="queue.pl --mem 16G --append true" decode_cmd="queue.pl --mem 4G" ;;
    *) echo "cmd.sh: cmd_backend is local, slurm or sge, not '$cmd_backend'" >&2; return 1 ;;
esac
