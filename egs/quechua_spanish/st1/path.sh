# shellcheck shell=bash
# Puts espst's commands on PATH. In a checkout they may come from the venv that `make` creates.
command -v espst >/dev/null || PATH=$PWD/../../../.venv/bin:$PATH
if ! command -v espst >/dev/null; then
    echo "path.sh: espst is not on PATH; activate the environment that it is installed in" >&2
    return 1
fi
PATH=$(espst utils_dir):$PATH
export PATH LC_ALL=C PYTHONUTF8=1
