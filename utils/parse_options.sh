# shellcheck shell=bash
# Source this to let `--some-name VALUE` set the variable some_name, which must already exist.
# It consumes the options from "$@" and leaves the arguments. `--help` prints $help_message, and
# `--config FILE` sources a file of assignments, which the other options override. An option that
# is true or false may come with no value, which means true.

_refuse_option() {
    echo "$0: error: $1" >&2
    exit 2
}

_previous=
for _word in "$@"; do
    if [ "$_previous" = --config ]; then
        [ -f "$_word" ] || _refuse_option "--config: no such file: $_word"
        # shellcheck source=/dev/null
        . "$_word"
    fi
    _previous=$_word
done

while [ $# -gt 0 ]; do
    case $1 in
        -h | --help) printf '%s\n' "${help_message:-See the variables at the top of $0.}"; exit 0 ;;
        --) shift; break ;;
        --*=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" ;;
        --*) ;;
        *) break ;;
    esac
    _name=${1#--}
    _name=${_name//-/_}
    if [ "$_name" != config ]; then
        [[ $_name =~ ^[A-Za-z][A-Za-z0-9_]*$ && -n ${!_name+set} ]] ||
            _refuse_option "unknown option $1; see $0 --help"
    fi
    if [[ ${!_name:-} =~ ^(true|false)$ && ${2---} = --* ]]; then set -- "$1" true "${@:2}"; fi
    [ $# -ge 2 ] || _refuse_option "$1 needs a value"
    if [[ ${!_name:-} =~ ^(true|false)$ && ! $2 =~ ^(true|false)$ ]]; then
        _refuse_option "$1 takes true or false, not '$2'"
    fi
    printf -v "$_name" %s "$2"
    shift 2
done
unset _previous _word _name
