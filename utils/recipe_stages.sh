# shellcheck shell=bash
# The stages of every recipe. A run.sh sources recipe_options.sh, sets its corpus's options, defines
# `download` (if it can) and `prepare_data`, sources this file and calls `run_stages`.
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
    done <"$(dirname "${BASH_SOURCE[0]}")/recipe_options.sh"
}

config_name() {
    local name=${1##*/}
    echo "${name%.*}"
}

# Names every file, in ESPnet1's manner.
derive_names() {
    training=$train_set${speeds:+_sp}
    target_text=${tgt_lang:+text.$tgt_case.$tgt_lang}
    source_text=${src_lang:+text.$src_case.$src_lang}
    local text
    all_texts=()
    for text in $target_text $source_text; do all_texts+=("data/$train_set/$text"); done
    if [ "$task" = asr ]; then
        target_text=$source_text source_text=
        metric=${metric:-acc}
    fi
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
    lmdir=${lm_config:+exp/${train_set}_lm_pytorch_$(config_name "$lm_config")_$units}
    text_options=(--nlsyms "$nlsyms" --bpecode "$bpemodel")
}

dump_of() {
    if [ "$task" = mt ]; then echo "$dumpdir/$1"; else echo "$dumpdir/$1/delta$do_delta"; fi
}

decoding_of() {
    echo "$expdir/decode_$1_$(config_name "$decode_config")"
}

# Prints its argument, or if that is empty, 1 where there is a GPU and 0 elsewhere.
gpus_or_default() {
    echo "${1:-$(($(espst count_gpus) > 0))}"
}

# Clones a corpus, unless that has been done.   usage: clone URL FOLDER
clone() {
    [ ! -d "$2" ] || return 0
    rm -rf "$2.partial"
    git clone --depth 1 "$1" "$2.partial" ||
        die "the download failed; get the corpus another way and give --corpus DIR"
    mv "$2.partial" "$2"
}

# Splits data/train into its first N utterances, for validation, and the rest.   usage: hold_out N
hold_out() {
    local total
    total=$(($(wc -l <data/train/utt2spk)))
    [[ $1 =~ ^[0-9]+$ && $1 -lt $total ]] ||
        die "--n-valid must be a number below the $total training utterances, not '$1'"
    subset_data_dir.sh --first data/train "$1" "data/$valid_set"
    subset_data_dir.sh --last data/train $((total - $1)) "data/$train_set"
}

require() {
    [ -e "$1" ] || die "$1 does not exist; run from stage $2"
}

# Stage 1 runs each command in wav.scp, and names all that fail.
make_data() {
    local name failed=false
    prepare_data
    for name in "$train_set" "$valid_set" $test_sets; do
        espst check --pipes false --maxchars "$maxchars" "data/$name" || failed=true
    done
    if $failed; then die "mend the errors above, and run from stage 0"; fi
}

# Training and validation are filtered by length, into data/SET.filtered; a test set never is.
filter_by_length() {
    local name
    for name in "$training" "$valid_set"; do
        remove_longshortdata.sh --maxframes "$maxframes" --maxchars "$maxchars" "$@" \
            "data/$name" "data/$name.filtered"
    done
}

make_features() {
    local name extract=make_fbank.sh
    if $pitch; then extract=make_fbank_pitch.sh; fi
    if [ -n "$speeds" ]; then
        espst perturb_speed --speeds "$speeds" "data/$train_set" "data/$training"
    fi
    for name in "$training" "$valid_set" $test_sets; do
        "$extract" --nj "$nj" "data/$name" "exp/make_fbank/$name" fbank
    done
    filter_by_length --no_feat false
    compute-cmvn-stats "scp:data/$training.filtered/feats.scp" "data/$training/cmvn.ark"
    for name in "$training.filtered" "$valid_set.filtered" $test_sets; do
        dump.sh --nj "$nj" --do_delta "$do_delta" --filetype "$filetype" "data/$name/feats.scp" \
            "data/$training/cmvn.ark" "exp/dump_feats/$name" "$(dump_of "$name")"
    done
}

# usage: write_json SET FILE [SOURCE_TEXT]
write_json() {
    local features=()
    [ "$task" = mt ] || features=(--feat "$(dump_of "$1")/feats.scp")
    data2json.sh "${text_options[@]}" "${features[@]}" --text "data/$1/$target_text" \
        --lang "${tgt_lang:-$src_lang}" --out "$2" "data/$1" "$dict"
    if [ -f "${3:-}" ]; then update_json.sh "${text_options[@]}" --text "$3" "$2" "data/$1" "$dict"; fi
}

make_dictionary_and_json() {
    local name step=${src_lang:+4}
    step=${step:-0}  # CTC learns transcripts alone
    require "data/$training.filtered" 1
    espst make_dict "${all_texts[@]}" --bpemode "$bpemode" --nbpe "$nbpe" --bpemodel "$bpemodel" \
        --nlsyms "$nlsyms" --out "$dict"
    echo "$dict: $(wc -l <"$dict") tokens"
    for name in "$training.filtered" "$valid_set.filtered" $test_sets; do
        write_json "$name" "$(dump_of "$name")/$json.json" "${source_text:+data/$name/$source_text}"
        espst check --dict "$dict" --maxchars "$maxchars" --subsampling "$step" "$(dump_of "$name")/$json.json"
    done
}

# Prints a set's targets as tokens, one sentence a line.
tokens_of() {
    local split=(text2token.py -l "$nlsyms")
    [ -z "$bpemodel" ] || split=(spm_encode --model "$bpemodel")
    cut -s -d " " -f 2- "data/$1/$target_text" | "${split[@]}"
}

train_language_model() {
    local gpus
    require "$dict" 2
    gpus=$(gpus_or_default "$ngpu")
    mkdir -p "$lmdir"
    tokens_of "$train_set" >"$lmdir/train.txt"
    tokens_of "$valid_set" >"$lmdir/valid.txt"
    $cuda_cmd --gpu "$gpus" "$lmdir/train.log" \
        lm_train.py --config "$lm_config" --ngpu "$gpus" --seed "$seed" --dict "$dict" \
        --train-label "$lmdir/train.txt" --valid-label "$lmdir/valid.txt" --outdir "$lmdir" \
        --resume auto --on-change restart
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
        "${task}_train.py" --config "$train_config" --ngpu "$gpus" --seed "$seed" --minibatches "$N" \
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
        --log "$log" --metric "${metric:-bleu}" --out "$model"
}

# usage: decode JSON FOLDER
decode() {
    local gpus part command=("${task}_trans.py" --trans-json)
    [ "$task" != asr ] || command=(asr_recog.py --recog-json)
    gpus=$(gpus_or_default "$dec_ngpu")
    if [ "$gpus" -gt 0 ]; then dec_nj=1; fi
    splitjson.py --parts "$dec_nj" "$1"
    part=${1%/*}/split${dec_nj}utt/$json.JOB.json
    rm -f "$2"/data.*json "$2"/result*.txt "$2"/log/decode.*.log  # no earlier run may pass for this
    $decode_cmd --gpu "$gpus" JOB=1:"$dec_nj" "$2/log/decode.JOB.log" \
        "${command[@]}" "$part" --config "$decode_config" --ngpu "$gpus" --verbose "$verbose" \
        --model "$model" --result-label "$2/data.JOB.json" ${lmdir:+--rnnlm "$lmdir/rnnlm.model.best"}
    grep -h '^WARNING' "$2"/log/decode.*.log >&2 || true
}

# usage: score NAME FOLDER
score() {
    echo "$1:"
    if [ "$task" = asr ]; then
        score_sclite.sh --wer true --summary exp/summary.json --set "$1" "$2"
    else
        score_bleu.sh --case "$tgt_case" --remove_nonverbal "$remove_nonverbal" \
            --summary exp/summary.json --set "$1" "$2" "$tgt_lang"
    fi
}

decode_and_score() {
    local name
    choose_model
    [ -z "$lmdir" ] || require "$lmdir/rnnlm.model.best" 3
    for name in $test_sets; do
        decode "$(dump_of "$name")/$json.json" "$(decoding_of "$name")"
        score "$name" "$(decoding_of "$name")"
    done
}

# Translates what the ASR recipe recognised in each test set, as the system SET_pipeline.
cascade() {
    local name result folder summary=$asr_recipe/exp/summary.json
    [ -f "$summary" ] || die "$summary does not exist; run that recipe first, or give --asr-recipe ''"
    choose_model
    for name in $test_sets; do
        result=$(get_yaml.py "$summary" "$name.result")
        folder=$(dump_of "${name}_pipeline")
        json2text.py --words true "$asr_recipe/$result" "$dict" "$folder/text.ref" "$folder/text.hyp"
        write_json "$name" "$folder/$json.json" "$folder/text.hyp"
        decode "$folder/$json.json" "$(decoding_of "$name")_pipeline"
        score "${name}_pipeline" "$(decoding_of "$name")_pipeline"
    done
}

wanted() {
    [ "$stage" -le "$1" ] && [ "$1" -le "$stop_stage" ]
}

# Refuses to build on a stage that failed, or that has not run since one before it did.
require_current() {
    local number
    for ((number = 0; number < $1; number++)); do
        [ ! -e "exp/.due.$number" ] ||
            die "stage $number has not finished since its input changed; run from stage $number"
    done
}

# Runs one of the stages 0 to 2, which makes the later ones due.   usage: data_stage N TITLE COMMAND...
data_stage() {
    local number
    require_current "$1"
    announce "$1: $2"
    mkdir -p exp
    for ((number = $1; number <= 2; number++)); do touch "exp/.due.$number"; done
    "${@:3}"
    rm "exp/.due.$1"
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
    [[ $task =~ ^(st|asr|mt)$ ]] || die "--task takes st, asr or mt, not '$task'"
    derive_names

    if wanted -1 && [ -z "$corpus" ] && declare -F download >/dev/null; then
        announce "-1: download"
        download
    fi
    if wanted 0; then data_stage 0 data make_data; fi
    if wanted 1 && [ "$task" = mt ]; then data_stage 1 "length filter" filter_by_length --no_feat true; fi
    if wanted 1 && [ "$task" != mt ]; then data_stage 1 features make_features; fi
    if wanted 2; then data_stage 2 "dictionary and JSON" make_dictionary_and_json; fi
    if [ "$stop_stage" -ge 3 ]; then require_current 3; fi
    if wanted 3 && [ -n "$lm_config" ]; then announce "3: language model"; train_language_model; fi
    if wanted 4; then announce "4: training"; train_model; fi
    if wanted 5; then announce "5: decoding and scoring"; decode_and_score; fi
    if wanted 6 && [ -n "$asr_recipe" ]; then announce "6: cascade"; cascade; fi
}
