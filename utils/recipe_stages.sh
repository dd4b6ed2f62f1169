# shellcheck shell=bash
# The stages of every recipe. A run.sh sources recipe_options.sh, sets its corpus's options, defines
# `download` (if it can) and `prepare_data`, sources this file and calls `run_stages`.
# To change a stage for one corpus, define its function again before that call.
#
# shellcheck disable=SC2034,SC2154  # the options, and the names that the other files use

# shellcheck source=utils/recipe_data.sh
. recipe_data.sh
# shellcheck source=utils/recipe_training.sh
. recipe_training.sh
# shellcheck source=utils/recipe_decoding.sh
. recipe_decoding.sh

die() {
    echo "$0: error: $*" >&2
    exit 1
}

announce() {
    echo "== stage $1 ($((SECONDS / 60)):$(printf %02d $((SECONDS % 60))))"
}

list_options() {
    echo "usage: $0 [--OPTION VALUE]..."
    local line name listed=" "
    while IFS= read -r line; do
        [[ $line =~ ^([A-Za-z_]+)=[^#]*(#\ (.*))?$ && $listed != *" ${BASH_REMATCH[1]} "* ]] || continue
        name=${BASH_REMATCH[1]}
        listed+="$name "
        printf '  %-42s %s\n' "--${name//_/-} '${!name}'" "${BASH_REMATCH[3]}"
    done < <(cat "$(dirname "${BASH_SOURCE[0]}")/recipe_options.sh"; [ ! -f "$0" ] || cat "$0")  # then its own
}

config_name() {
    local name=${1##*/}
    echo "${name%.*}"
}

# Prints the dictionary's name, the SentencePiece model's if there is one, and the units.
# usage: unit_names MODE PIECES SUFFIX
unit_names() {
    if [ "$1" = char ]; then
        echo "data/lang_1char/${training}_units_$3.txt::char"
    else
        echo "data/lang_1spm/${training}_$1$2_units_$3.txt:data/lang_1spm/${training}_$1$2_$3.model:$1$2"
    fi
}

# The transcripts share the translations' dictionary, unless they have units of their own.
name_dictionaries() {
    local own
    IFS=: read -r dict bpemodel units < <(unit_names "$bpemode" "$nbpe" "$tgt_case")
    nlsyms=${dict%/*}/non_lang_syms_$tgt_case.txt
    src_dict=$dict src_bpemodel=$bpemodel src_nlsyms=$nlsyms
    if [ -z "$src_lang" ] || [ "$task" = asr ]; then src_bpemode=; fi
    [ -n "$src_bpemode" ] || return 0
    IFS=: read -r src_dict src_bpemodel own < <(unit_names "$src_bpemode" "$src_nbpe" "$src_case.src")
    src_nlsyms=${src_dict%/*}/non_lang_syms_$src_case.src.txt
    units+=_$own
}

# Names every file, in ESPnet1's manner.
derive_names() {
    training=$train_set${speeds:+_sp}
    unpaired=${unpaired_set:+$unpaired_set${speeds:+_sp}}
    # shellcheck disable=SC2206  # several words
    dumped_sets=("$training.filtered" "$valid_set.filtered" $test_sets ${unpaired:+"$unpaired.filtered"})
    target_text=${tgt_lang:+text.$tgt_case.$tgt_lang}
    source_text=${src_lang:+text.$src_case.$src_lang}
    encoder_name=${pretrained:+_${pretrained//[^[:alnum:].-]/_}${pretrained_layers:+_$pretrained_layers}}
    if $fine_tune; then encoder_name+=_tuned preprocess_config=; fi
    $fine_tune || [ -z "$pretrained" ] || frames_a_step=1  # of the encoder
    frames_a_step=${frames_a_step:-4}
    if [ "$task" = asr ]; then metric=${metric:-acc}; fi
    name_dictionaries
    json=data_$units.${src_case}_$tgt_case

    local name
    name=$(config_name "$train_config")${train_config2:+_$(config_name "$train_config2")}_$units
    name+=$encoder_name
    if $do_delta; then name+=_delta; fi
    name+=${preprocess_config:+_$(config_name "$preprocess_config")}
    name+=${asr_model:+_asrtrans}${mt_model:+_mttrans}
    expname=${training}_${tgt_case}_pytorch_${tag:-$name}
    expdir=exp/$expname
    lmdir=${lm_config:+exp/${train_set}_lm_pytorch_$(config_name "$lm_config")_$units}
}

dump_of() {
    if [ "$task" = mt ]; then echo "$dumpdir/$1"; else echo "$dumpdir/$1/delta$do_delta$encoder_name"; fi
}

decoding_of() {
    echo "$expdir/decode_$1_$(config_name "$decode_config")"
}

require() {
    [ -e "$1" ] || die "$1 does not exist; run from stage $2"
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
    help_message=$(list_options)
    # shellcheck source=utils/parse_options.sh
    . parse_options.sh
    [ $# -eq 0 ] || die "unexpected argument '$1'; see $0 --help"
    local name
    for name in stage stop_stage seed n_average n_models dec_nj ${ngpu:+ngpu} ${dec_ngpu:+dec_ngpu}; do
        [[ ${!name} =~ ^-?[0-9]+$ ]] || die "--${name//_/-} takes a whole number, not '${!name}'"
    done
    [ -z "$corpus" ] || [ -e "$corpus" ] || die "--corpus: no such file or folder: $corpus"
    [[ $task =~ ^(st|asr|mt)$ ]] || die "--task takes st, asr or mt, not '$task'"
    [ "$n_models" -ge 1 ] || die "--n-models must be at least 1"
    [ -z "$asr_config$mt_config" ] || [[ $task = st && -n $src_lang ]] ||
        die "--asr-config and --mt-config are for speech translation with transcripts; give them as ''"
    [[ (-z $asr_config || -z $asr_model) && (-z $mt_config || -z $mt_model) ]] ||
        die "--asr-model and --mt-model replace pretraining; give its config as ''"
    if [ -n "$pretrained" ] && $pitch; then die "--pretrained has no pitch; give --pitch false"; fi
    if [ -z "$pretrained" ] && $fine_tune; then die "--fine-tune needs a model; give --pretrained"; fi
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
    if wanted 3 && [ -n "$asr_config$mt_config" ]; then announce "3: pretraining"; pretrain; fi
    if wanted 4; then announce "4: training"; train_model; fi
    if wanted 5; then announce "5: decoding and scoring"; decode_and_score; fi
    if wanted 6 && [ "$task" != mt ]; then announce "6: packing"; pack; fi
    if wanted 6 && [ -n "$asr_recipe" ]; then announce "6: cascade"; cascade; fi
}
