# shellcheck shell=bash
# The stages of every speech translation recipe. A run.sh sources st_options.sh, sets its corpus's
# options, defines `download` (if it can) and `prepare_data`, sources this file and calls `run_stages`.
# To change a stage for one corpus, define its function again before that call.
#
# shellcheck disable=SC2154  # the options, and the commands of cmd.sh

die() {
    echo "$0: error: $*" >&2
    exit 1
}

announce() {
    echo "== stage $1 ($((SECONDS / 60)):$(printf %02d $((SECONDS % 60))))"
}

list_options() {
    echo "usage: $0 [--OPTION VALUE]..."
    local line name
    while IFS= read -r line; do
        [[ $line =~ ^([A-Za-z_]+)=[^#]*(#\ (.*))?$ ]] || continue
        name=${BASH_REMATCH[1]}
        printf '  %-42s %s\n' "--${name//_/-} '${!name}'" "${BASH_REMATCH[3]}"
    done <"$(dirname "${BASH_SOURCE[0]}")/st_options.sh"
}

config_name() {
    local name=${1##*/}
    echo "${name%.*}"
}

# Names every file, in ESPnet1's manner.
derive_names() {
    training=$train_set${speeds:+_sp}
    target_text=text.$tgt_case.$tgt_lang
    source_text=${src_lang:+text.$src_case.$src_lang}
    units=$bpemode$nbpe
    dict=data/lang_1spm/${training}_${units}_units_$tgt_case.txt
    bpemodel=data/lang_1spm/${training}_${units}_$tgt_case.model
    if [ "$bpemode" = char ]; then
        units=char bpemodel=
        dict=data/lang_1char/${training}_units_$tgt_case.txt
    fi
    nlsyms=${dict%/*}/non_lang_syms_$tgt_case.txt
    json=data_$units.${src_case}_$tgt_case

    local name
    name=$(config_name "$train_config")_$units
    if $do_delta; then name+=_delta; fi
    name+=${preprocess_config:+_$(config_name "$preprocess_config")}
    name+=${asr_model:+_asrtrans}${mt_model:+_mttrans}
    expname=${training}_${tgt_case}_pytorch_${tag:-$name}
    expdir=exp/$expname
}

dump_of() {
    echo "$dumpdir/$1/delta$do_delta"
}

decoding_of() {
    echo "$expdir/decode_$1_$(config_name "$decode_config")"
}

# Prints its argument, or if that is empty, 1 where there is a GPU and 0 elsewhere.
gpus_or_default() {
    echo "${1:-$(($(espst count_gpus) > 0))}"
}

require() {
    [ -e "$1" ] || die "$1 does not exist; run from stage $2"
}

# Training and validation are filtered by length, into data/SET.filtered; a test set never is.
make_features() {
    local name
    if [ -n "$speeds" ]; then
        espst perturb_speed --speeds "$speeds" "data/$train_set" "data/$training"
    fi
    for name in "$training" "$valid_set" $test_sets; do
        make_fbank.sh --nj "$nj" "data/$name" "exp/make_fbank/$name" fbank
    done
    for name in "$training" "$valid_set"; do
        remove_longshortdata.sh --maxframes "$maxframes" --maxchars "$maxchars" \
            "data/$name" "data/$name.filtered"
    done
    compute-cmvn-stats "scp:data/$training.filtered/feats.scp" "data/$training/cmvn.ark"
    for name in "$training.filtered" "$valid_set.filtered" $test_sets; do
        dump.sh --nj "$nj" --do_delta "$do_delta" --filetype "$filetype" "data/$name/feats.scp" \
            "data/$training/cmvn.ark" "exp/dump_feats/$name" "$(dump_of "$name")"
    done
}

make_dictionary_and_json() {
    local name file text_options=(--nlsyms "$nlsyms" --bpecode "$bpemodel")
    require "$(dump_of "$training.filtered")/feats.scp" 1
    espst make_dict --bpemode "$bpemode" --nbpe "$nbpe" --bpemodel "$bpemodel" --nlsyms "$nlsyms" \
        --out "$dict" "data/$train_set/$target_text" ${source_text:+"data/$train_set/$source_text"}
    echo "$dict: $(wc -l <"$dict") tokens"
    for name in "$training.filtered" "$valid_set.filtered" $test_sets; do
        file=$(dump_of "$name")/$json.json
        data2json.sh "${text_options[@]}" --text "data/$name/$target_text" --lang "$tgt_lang" \
            --feat "$(dump_of "$name")/feats.scp" --out "$file" "data/$name" "$dict"
        if [ -n "$source_text" ] && [ -f "data/$name/$source_text" ]; then
            update_json.sh "${text_options[@]}" --text "data/$name/$source_text" \
                "$file" "data/$name" "$dict"
        fi
    done
}

train_model() {
    local gpus extra=()
    require "$(dump_of "$training.filtered")/$json.json" 2
    gpus=$(gpus_or_default "$ngpu")
    case $resume in
        "") extra=(--resume auto --on-change restart) ;;
        none) extra=(--resume) ;;
        *) extra=(--resume "$resume") ;;
    esac
    if [ -z "$src_lang" ]; then
        echo "there are no transcripts, so the ASR and MT losses are off"
        extra+=(--asr-weight 0 --mt-weight 0)
    fi
    $cuda_cmd --gpu "$gpus" "$expdir/train.log" \
        st_train.py --config "$train_config" --ngpu "$gpus" --seed "$seed" --minibatches "$N" \
        --train-json "$(dump_of "$training.filtered")/$json.json" \
        --valid-json "$(dump_of "$valid_set.filtered")/$json.json" \
        --dict "$dict" --outdir "$expdir/results" --tensorboard-dir "tensorboard/$expname" \
        --n-average "$n_average" ${preprocess_config:+--preprocess-conf "$preprocess_config"} \
        ${asr_model:+--enc-init "$asr_model"} ${mt_model:+--dec-init "$mt_model"} "${extra[@]}"
}

# Sets `model` to the file to decode with.
choose_model() {
    local results=$expdir/results log=
    require "$results/model.json" 4
    if [ "$n_average" -eq 0 ]; then
        model=$results/$trans_model
        return
    fi
    model=$results/model.last$n_average.avg.best
    if $use_valbest_average; then
        model=$results/model.val$n_average.avg.best log=$results/log
    fi
    average_checkpoints.py --snapshots "$results"/snapshot.* --num "$n_average" \
        --log "$log" --metric "$metric" --out "$model"
}

decode_and_score() {
    local gpus name folder
    gpus=$(gpus_or_default "$dec_ngpu")
    if [ "$gpus" -gt 0 ]; then dec_nj=1; fi
    choose_model
    for name in $test_sets; do
        folder=$(decoding_of "$name")
        splitjson.py --parts "$dec_nj" "$(dump_of "$name")/$json.json"
        rm -f "$folder"/data.*json "$folder"/result.*.txt  # no earlier run may pass for this one
        $decode_cmd --gpu "$gpus" JOB=1:"$dec_nj" "$folder/log/decode.JOB.log" \
            st_trans.py --config "$decode_config" --ngpu "$gpus" --verbose "$verbose" \
            --trans-json "$(dump_of "$name")/split${dec_nj}utt/$json.JOB.json" \
            --model "$model" --result-label "$folder/data.JOB.json"
        grep -h '^WARNING' "$folder"/log/decode.*.log >&2 || true
        echo "$name:"
        score_bleu.sh --case "$tgt_case" --remove_nonverbal "$remove_nonverbal" \
            --summary exp/summary.json --set "$name" "$folder" "$tgt_lang"
    done
}

wanted() {
    [ "$stage" -le "$1" ] && [ "$1" -le "$stop_stage" ]
}

run_stages() {
    # shellcheck disable=SC2034
    help_message=$(list_options)
    # shellcheck source=utils/parse_options.sh
    . parse_options.sh
    [ $# -eq 0 ] || die "unexpected argument '$1'; see $0 --help"
    local name
    for name in stage stop_stage n_average dec_nj ${ngpu:+ngpu} ${dec_ngpu:+dec_ngpu}; do
        [[ ${!name} =~ ^-?[0-9]+$ ]] || die "--${name//_/-} takes a whole number, not '${!name}'"
    done
    [ -z "$corpus" ] || [ -d "$corpus" ] || die "--corpus: no such folder: $corpus"
    derive_names

    if wanted -1 && [ -z "$corpus" ] && declare -F download >/dev/null; then
        announce "-1: download"
        download
    fi
    if wanted 0; then
        announce "0: data"
        prepare_data
        for name in "$train_set" "$valid_set" $test_sets; do validate_data_dir.sh "data/$name"; done
    fi
    if wanted 1; then announce "1: features"; make_features; fi
    if wanted 2; then announce "2: dictionary and JSON"; make_dictionary_and_json; fi
    # Stage 3 trains a language model, which translation does not use.
    if wanted 4; then announce "4: training"; train_model; fi
    if wanted 5; then announce "5: decoding and scoring"; decode_and_score; fi
}
