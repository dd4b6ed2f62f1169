#!/usr/bin/env bash
# Stage 7: translates the test set with a run's pack into the file that the task takes, and scores it.
set -euo pipefail
test_set=$1/que_spa_constrained/test
run=$2
submission=$run/submission.que-spa.txt

if [ ! "$submission" -nt "$run/model.espst" ]; then
    espst translate --model "$run/model.espst" --segments "$test_set/txt/test.yaml" --output "$submission"
fi
echo "test: $submission"
espst score --lang es --case lc.rm "$test_set/txt/test.spa" "$submission"
