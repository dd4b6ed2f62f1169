# shellcheck shell=bash
# Stages 3 and 4: training. See recipe_stages.sh.
#
# shellcheck disable=SC2154  # the options, the names derived from them, and cmd.sh's commands

# Prints its argument, or if that is empty, 1 where there is a GPU and 0 elsewhere.
gpus_or_default() {
    echo "${1:-$(($(espst count_gpus) > 0))}"
}

# Prints a set's targets as tokens, one sentence a line.   usage: tokens_of SET [FURTHER_TABLE]
tokens_of() {
    local text=$target_text split=(text2token.py -l "$nlsyms")
    [ "$task" != asr ] || text=$source_text
    [ -z "$bpemodel" ] || split=(spm_encode --model "$bpemodel")
    cut -s -d " " -f 2- "data/$1/$text" ${2:+"$2"} | "${split[@]}"
}

train_language_model() {
    local gpus
    require "$dict" 2
    gpus=$(gpus_or_default "$ngpu")
    mkdir -p "$lmdir"
    tokens_of "$train_set" "$unpaired_text" >"$lmdir/train.txt"
    tokens_of "$valid_set" >"$lmdir/valid.txt"
    $cuda_cmd --gpu "$gpus" "$lmdir/train.log" \
        lm_train.py --config "$lm_config" --ngpu "$gpus" --seed "$seed" --dict "$dict" \
        --train-label "$lmdir/train.txt" --valid-label "$lmdir/valid.txt" --outdir "$lmdir" \
        --resume auto --on-change restart
}

# Prints the folder of one model of an ensemble.   usage: member FOLDER NUMBER
member() {
    if [ "$2" -eq 1 ]; then echo "$1"; else echo "$1$2"; fi
}

# Adds a training to `queued`.   usage: queue_training TASK CONFIG JSON FOLDER NUMBER [FLAG]...
queue_training() {
    local results start board
    results=$(member "$4" "$5")
    if [ "$1" != mt ] && $fine_tune; then
        set -- "$@" --pretrained-encoder "$pretrained" ${pretrained_layers:+--pretrained-layers "$pretrained_layers"}
    elif [ "$1" != mt ] && [ -n "$pretrained" ]; then
        set -- "$@" --transformer-input-layer linear
    fi
    board=tensorboard/$expname${results#"$expdir"}
    case $resume in
        "") start=(--resume auto --on-change restart) ;;
        none) start=(--resume) ;;
        *) start=(--resume "$resume") ;;
    esac
    queued+=("$(printf '%q ' "$1_train.py" --config "$2" --ngpu "$gpus" --seed $((seed + $5 - 1)) \
        --minibatches "$N" --train-json "$(dump_of "$training.filtered")/$3.json" \
        --valid-json "$(dump_of "$valid_set.filtered")/$3.json" --outdir "$results" \
        --tensorboard-dir "${board%/results}" --n-average "$n_average" "${start[@]}" "${@:6}")")
}

# The same for exp/SYSTEM, in a recipe that compares several.
# usage: queue_system SYSTEM TASK CONFIG NUMBER [FLAG]...
queue_system() {
    local expname=$1 expdir=exp/$1
    queue_training "$2" "$3" "$json" "$expdir/results" "$4" --dict "$dict" "${@:5}"
}

# Runs the queued trainings side by side, as far as there are cores.   usage: run_queued LOG_NAME
run_queued() {
    local job stem=$expdir/$1 limit=()
    if [ ${#queued[@]} -eq 1 ]; then
        eval "$cuda_cmd --gpu $gpus \"\$stem.log\" ${queued[0]}"
        return
    fi
    mkdir -p "$expdir"
    for job in "${!queued[@]}"; do echo "exec ${queued[job]}" >"$stem.$((job + 1)).sh"; done
    if [[ $gpus -gt 0 && $cuda_cmd = run.pl* ]]; then limit=(--max-jobs-run 1); fi  # they would share the GPU
    $cuda_cmd --gpu "$gpus" "${limit[@]}" JOB=1:${#queued[@]} "$stem.JOB.log" bash "$stem.JOB.sh"
}

# A text translator gains nothing from the copies at other speeds.
write_text_jsons() {
    local training_json valid_json
    training_json=$(dump_of "$training.filtered")/$json.mt.json
    valid_json=$(dump_of "$valid_set.filtered")/$json.mt.json
    remove_longshortdata.sh --no_feat true --maxchars "$maxchars" "data/$train_set" "data/$train_set.text"
    task=mt write_json "$train_set.text" "$training_json" "data/$train_set.text/$source_text"
    task=mt write_json "$valid_set.filtered" "$valid_json" "data/$valid_set.filtered/$source_text"
}

# Trains a recogniser, and a text translator for each model of the ensemble.
pretrain() {
    local name number gpus queued=() resume=$resume
    require "$(dump_of "$training.filtered")/$json.json" 2
    gpus=$(gpus_or_default "$ngpu")
    [ "$resume" = none ] || resume=  # a snapshot is stage 4's
    if [ -n "$mt_config" ]; then write_text_jsons; fi
    if [ -n "$asr_config" ]; then
        for name in "$training.filtered" "$valid_set.filtered"; do
            write_asr_json "$name" "$(dump_of "$name")/$json.asr.json"
        done
        queue_training asr "$asr_config" "$json.asr" "$expdir/asr" 1 --dict "$src_dict" \
            --preprocess-conf "$preprocess_config"
    fi
    for ((number = 1; number <= n_models; number++)); do
        [ -z "$mt_config" ] || queue_training mt "$mt_config" "$json.mt" "$expdir/mt" "$number" \
            --dict "$dict" --src-dict "$src_dict"
    done
    run_queued pretrain
    for name in ${asr_config:+"$expdir/asr"} ${mt_config:+"$expdir"/mt*}; do
        average_checkpoints.py --snapshots "$name"/snapshot.* --num 1 --out "$name/model.last1.avg.best"
    done
}

# Adds an option to `flags`, unless the training config has it.   usage: add_unless_configured KEY VALUE
add_unless_configured() {
    grep -q "^${1//-/[-_]}:" "$train_config" ${train_config2:+"$train_config2"} || flags+=("--$1" "$2")
}

# Adds to `flags` the models that one of the ensemble starts from.   usage: add_starting_models NUMBER
add_starting_models() {
    local encoder=$asr_model decoder=$mt_model
    if [ -n "$asr_config" ]; then
        encoder=$expdir/asr/model.last1.avg.best
        require "$encoder" 3
        add_unless_configured enc-init-mods encoder,ctc
    fi
    if [ -n "$mt_config" ]; then
        decoder=$(member "$expdir/mt" "$1")/model.last1.avg.best
        require "$decoder" 3
        add_unless_configured dec-init-mods encoder_upper=encoder,decoder
    fi
    flags+=(${encoder:+--enc-init "$encoder"} ${decoder:+--dec-init "$decoder"})
}

# Writes down what `espst pack` could not tell from the experiment's files.
# usage: note_for_packing [MODEL OTHERS]
note_for_packing() {
    local name frozen="pretrained pretrained_layers"
    # shellcheck disable=SC2034  # read by name below
    local model=${1:-} ensemble=${2:-} rnnlm=${1:+${lmdir:+$lmdir/rnnlm.model.best}}
    [ "$task" != mt ] || return 0
    if $fine_tune; then frozen=; fi
    mkdir -p "$expdir"
    echo "detokenize: $tokenised" >"$expdir/pack.yaml"
    for name in model ensemble rnnlm decode_config src_lang tgt_lang $frozen; do
        [ -z "${!name}" ] || echo "$name: '${!name//\'/\'\'}'" >>"$expdir/pack.yaml"
    done
}

train_model() {
    local number gpus flags queued=()
    require "$(dump_of "$training.filtered")/$json.json" 2
    gpus=$(gpus_or_default "$ngpu")
    [[ $resume =~ ^(none)?$ || $n_models -eq 1 ]] || die "--resume takes a snapshot only with --n-models 1"
    [ -n "$src_lang" ] || echo "there are no transcripts, so the ASR and MT losses are off"
    for ((number = 1; number <= n_models; number++)); do
        flags=(--dict "$dict" ${src_bpemode:+--src-dict "$src_dict"} ${train_config2:+--config2 "$train_config2"})
        flags+=(${preprocess_config:+--preprocess-conf "$preprocess_config"})
        [ -n "$src_lang" ] || flags+=(--asr-weight 0 --mt-weight 0)
        add_starting_models "$number"
        queue_training "$task" "$train_config" "$json" "$expdir/results" "$number" "${flags[@]}"
    done
    note_for_packing
    run_queued train
}
