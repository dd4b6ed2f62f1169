#!/usr/bin/env bash
# A recipe in ESPnet1's manner: each stage spelt out, with `steps` and `utils` as links, and with
# unquoted variables that leave flags bare.
# shellcheck disable=SC2046,SC2086,SC2154
. ./path.sh
. ./cmd.sh

corpus=
stage=0
stop_stage=100
ngpu=1
nj=3
resume=
asr_model=
train_config=conf/train.yaml
decode_config=conf/decode.yaml
. utils/parse_options.sh
set -euo pipefail

at() { [ $stage -le $1 ] && [ $1 -le $stop_stage ]; }
cases="lc.rm lc tc"
dict=data/lang_1spm/units.txt nlsyms=data/lang_1spm/non_lang_syms.txt bpe=data/lang_1spm/bpe
expdir=exp/st

if at 0; then
    for x in train dev; do local/data_prep.sh $corpus $x; done
fi

if at 1; then
    utils/subset_data_dir.sh --first data/train 6 data/held
    utils/subset_data_dir.sh --last data/train 20 data/rest
    for file in data/train/text.*; do
        utils/filter_scp.pl data/held/utt2spk <$file >data/held/${file##*/}
    done
    for x in held dev; do
        steps/make_fbank_pitch.sh --cmd "$train_cmd" --nj 16 --write_utt2num_frames true \
            data/$x exp/make_fbank/$x fbank
    done
    speed_perturb.sh --cmd "$train_cmd" --cases "$cases" --langs "mb fr" data/rest data/train_sp fbank
    for x in train_sp held dev; do divide_lang.sh $x "mb fr"; done
    for x in train_sp held; do
        clean_corpus.sh --maxframes 3000 --maxchars 400 --utt_extra_files "text.tc text.lc text.lc.rm" \
            data/$x "mb fr"
    done
    compute-cmvn-stats scp:data/train_sp.fr/feats.scp data/train_sp.fr/cmvn.ark
    for x in train_sp held dev; do
        dump.sh --cmd "$train_cmd" --nj 80 --do_delta false data/$x.fr/feats.scp \
            data/train_sp.fr/cmvn.ark exp/dump_feats/$x dump/$x/deltafalse
    done
fi

if at 2; then
    mkdir -p data/lang_1spm
    grep -h sp1.0 data/train_sp.*/text.lc | cut -f 2- -d " " >data/lang_1spm/input.txt
    grep -o '&[^;]*;' data/lang_1spm/input.txt | sort -u >$nlsyms
    spm_train --user_defined_symbols="$(tr "\n" , <$nlsyms)" --input=data/lang_1spm/input.txt \
        --vocab_size=120 --model_type=bpe --model_prefix=$bpe --input_sentence_size=100000000 \
        --character_coverage=1.0
    echo "<unk> 1" >$dict
    spm_encode --model=$bpe.model --output_format=piece <data/lang_1spm/input.txt | tr " " "\n" |
        sort -u | awk 'NF {print $0, ++n + 1}' >>$dict
    for x in train_sp held dev; do
        json=dump/$x/deltafalse/data_bpe.lc.rm_lc.json
        data2json.sh --nj 16 --feat dump/$x/deltafalse/feats.scp --text data/$x.fr/text.lc \
            --bpecode $bpe.model --lang fr data/$x.fr $dict >$json
        update_json.sh --text data/$x.mb/text.lc.rm --bpecode $bpe.model $json data/$x.mb $dict
    done
fi

if at 3; then
    mkdir -p exp/lm
    cut -f 2- -d " " data/held.fr/text.lc | spm_encode --model=$bpe.model >exp/lm/text
    $cuda_cmd --gpu $ngpu exp/lm/train.log lm_train.py --ngpu $ngpu --backend pytorch --verbose 1 \
        --outdir exp/lm --train-label exp/lm/text --valid-label exp/lm/text --resume $resume \
        --dict $dict --unit 8 --epoch 1
fi

if at 4; then
    $cuda_cmd --gpu $ngpu $expdir/train.log st_train.py --config $train_config --preprocess-conf \
        --ngpu $ngpu --backend pytorch --outdir $expdir/results --tensorboard-dir tensorboard/st \
        --debugmode 1 --dict $dict --debugdir $expdir --minibatches 0 --seed 1 --verbose 0 \
        --resume $resume --train-json dump/train_sp/deltafalse/data_bpe.lc.rm_lc.json \
        --valid-json dump/held/deltafalse/data_bpe.lc.rm_lc.json --enc-init $asr_model --dec-init
fi

if at 5; then
    [[ $(get_yaml.py $train_config model-module) = *transformer* ]]
    average_checkpoints.py --log --backend pytorch --snapshots $expdir/results/snapshot.ep.* \
        --out $expdir/results/model.last5.avg.best --num 5
    splitjson.py --parts $nj dump/dev/deltafalse/data_bpe.lc.rm_lc.json
    $decode_cmd JOB=1:$nj $expdir/decode/log/decode.JOB.log st_trans.py --config $decode_config \
        --ngpu 0 --backend pytorch --batchsize 0 --model $expdir/results/model.last5.avg.best \
        --trans-json dump/dev/deltafalse/split${nj}utt/data_bpe.JOB.json \
        --result-label $expdir/decode/data.JOB.json
    score_bleu.sh --case lc --bpe 120 --bpemodel $bpe.model --nlsyms $nlsyms $expdir/decode fr $dict
    score_sclite_case.sh --case lc.rm --bpe 120 --bpemodel $bpe.model --wer true $expdir/decode $dict
    calculate_rtf.py --log-dir $expdir/decode/log
fi
