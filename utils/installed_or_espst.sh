#!/bin/sh
# Stands for a program of which espst has only the part that recipes use. If the real one is
# anywhere on PATH, that runs instead.
name=${0##*/}
set -f
IFS=:
for folder in $PATH; do
    if [ -f "$folder/$name" ] && [ -x "$folder/$name" ] && [ ! -e "$folder/espst_command.sh" ]; then
        exec "$folder/$name" "$@"
    fi
done
exec espst "$name" "$@"
