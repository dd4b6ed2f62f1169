# shellcheck shell=bash
# Where jobs run: local, slurm or sge (Grid Engine). conf/slurm.conf or conf/queue.conf, in Kaldi's
# format, adapts the options to your cluster; or set cuda_cmd and decode_cmd at the end of this file.
cmd_backend=${cmd_backend:-local}
. recipe_launchers.sh
