#!/usr/bin/env bash
# Shows a few translations, the score and the plots' place.   usage: show_results.sh DECODED RESULTS
set -euo pipefail
decoded=$1 results=$2

echo
echo "Some test sentences, none of them seen in training:"
paste "$decoded"/{utt_id,ref.wrd.trn.detok,hyp.wrd.trn.detok} | awk -F '\t' '
    NR == FNR { spoken[$1] = $6; next }
    FNR % 20 == 1 { printf "\n  spoken:     %s\n  reference:  %s\n  translated: %s\n", spoken[$1], $2, $3 }
' corpus/test.tsv -
echo
grep -h ^BLEU "$decoded"/result.*.txt
echo "Scores: $PWD/exp/summary.json"
echo "Plots:  $PWD/$results (loss.png, acc.png, bleu.png, grad_flow.png, att_ws/, ctc_prob/)"
