# shellcheck shell=bash
export PATH=$PWD/utils:$PATH LC_ALL=C OMP_NUM_THREADS=1 PYTHONIOENCODING=UTF-8
