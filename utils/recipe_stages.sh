# The stages of every recipe. A run.sh sources recipe_options.sh, sets its options, defines `prepare_data` and perhaps
# `download`, sources this file, redefines any stage's function, and calls `run_stages`. See docs/recipes.md.

. recipe_data.sh      # 0 make_data, 1 make_features (in MT, filter_by_length), 2 make_dictionary_and_json
. recipe_training.sh  # 3 train_language_model, first_pass and pretrain, 4 train_model
. recipe_decoding.sh  # 5 decode_and_score, 6 pack (in MT, cascade)

die() { echo "$0: error: $*" >&2; exit 1; }
wanted() { [ "$stage" -le "$1" ] && [ "$1" -le "$stop_stage" ]; }
require() { [ -e "$1" ] || die "$1 does not exist; run from stage $2"; }
dump_of() { echo "$dumpdir/$1$dump_suffix"; }
json_of() { echo "$(dump_of "$1")/${2:-$json}.json"; }
decoding_of() { echo "$expdir/decode_$1_$decode_name"; }
key_of() { if [[ $test_sets = *" "* ]]; then echo "$1_$2"; else echo "$1"; fi; }  # SYSTEM SET, in summary.json

# Prints the arguments, variables and functions, from which `espst recipe` tells what a stage depends on.
describe_recipe() (
    shopt -s extdebug  # so that `declare -F` names a function's file
    printf '\036argument %s' "$0" "$@"
    for _name in $(compgen -v); do _all="${_name}[*]"; printf '\036variable %s %s' "$_name" "${!_all-}"; done
    for _name in $(compgen -A function); do printf '\036function '; declare -F "$_name"; declare -f "$_name"; done
)

run_stages() {
    local _words=("$@") _recipe _names _line _due
    [[ ! " $* " =~ \ (-h|--help)\  ]] || help_message=$(describe_recipe | espst recipe help)
    . parse_options.sh
    _recipe=$(describe_recipe ${_words[@]+"${_words[@]}"})
    _names=$(espst recipe names -- "$@" <<<"$_recipe")
    while IFS= read -r _line; do printf -v "${_line%%=*}" %s "${_line#*=}"; done <<<"$_names"
    if $is_sweep; then exec espst recipe sweep <<<"$_recipe"; fi
    local -x ESPST_RUN=$PWD/$state ESPST_DEVICE=${device:-${ESPST_DEVICE-}}
    if $status; then espst recipe status <<<"$_recipe"; exit; fi
    [ -n "$(trap -p EXIT)" ] || trap '[ ! -s "$state.due" ] || espst recipe stop --pid $$' EXIT
    {
        espst recipe start --seconds "$SECONDS" <<<"$_recipe"
        while read -r _due <"$state.due"; do "$_due"; espst recipe next --seconds "$SECONDS" <<<"$_recipe"; done
    } 8<>exp/.stages/data.lock 9<>"$state.lock"  # `espst recipe` locks these, until the block ends
}
