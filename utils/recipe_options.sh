# The options of every recipe, with their defaults. A run.sh sources this, and changes what its corpus needs.

stage=-1            # -1 download, 0 data, 1 features, 2 JSON, 3 pretraining, 4 training, 5 decoding, 6 packing (in MT, a cascade)
stop_stage=100      # last stage
status=false        # run nothing, but show each stage as done, out of date or not run
force=false         # run these stages even if they are done, or if an earlier one is out of date
experiment=         # a run to decode and pack with its own features and units, such as exp/NAME.previous.1
corpus=             # a local copy of the corpus, instead of downloading it
device=             # auto, cpu, cuda, cuda:N or mps, for every stage; by default as the next two say
ngpu=               # GPUs for training; by default one if one works, and one on a cluster
dec_ngpu=           # GPUs for decoding and pretrained features, 0 or 1; by default one if training has any
nj=8                # feature archives; as many are computed at once as there are cores
dec_nj=1            # decoding jobs for each test set
seed=1              # of the weights, the order and the augmentation
N=0                 # train on only this many batches, to try things out
verbose=1           # 2 logs each translation
backend=pytorch     # no effect
debugmode=1         # no effect

task=st             # st, asr or mt
train_set=train     # a folder in data/
valid_set=valid     # likewise, for validation
test_sets="test"    # separated by spaces
unpaired_set=       # a folder in data/ of speech with no text
unpaired_text=      # a table of text with no speech, which the dictionary and language model cover too
text_set=           # a folder in data/ of text with no speech, for the text translator and the n-gram models
src_lang=           # the transcripts' language; empty if there are none
tgt_lang=           # the translations'; in ASR too, the dictionary covers them
src_case=lc.rm      # tc (as written) or lc (lower case); tc.rm and lc.rm also drop punctuation
src_letters=        # the marks that are letters in the transcripts, and so are not dropped
tgt_case=tc         # tc, lc or lc.rm, for the translations
tokenised=true      # the texts are tokenised as Moses does; false if they are as people write

speeds=             # such as "0.9 1.0 1.1", to train on a copy at each speed
trim_silence=false  # cut the silence off both ends of most training utterances, to train faster
maxframes=3000      # training and validation utterances must be shorter than this
maxchars=400        # and their texts shorter than this
pitch=false         # append Kaldi's three pitch features, by conf/pitch.conf
pretrained=         # a speech encoder, such as openai/whisper-base, whose features to use instead
pretrained_layers=  # the layer to use, or if it is frozen several, as in 12,16; by default the last
fine_tune=false     # train it with the model, rather than computing its features once
pretrained_model=   # Whisper or a CTC model to fine-tune whole; with asr_config or in MT, a translator such as T5
do_delta=false      # append deltas and delta-deltas
filetype=mat        # of the dump: mat (Kaldi archives) or hdf5
dumpdir=dump        # where the normalised features and the JSON go
bpemode=bpe         # bpe, unigram or char
nbpe=1000           # largest number of pieces
src_bpemode=        # the same for the transcripts, to give them a dictionary of their own
src_nbpe=100        # and their largest number of pieces
ngram_order=        # such as 7, to decode with an n-gram model of the output
src_ngram_order=    # the same for the transcripts of a joined model
inputs_from=        # a model whose dictionaries, tokenisers and CMVN to use

train_config=conf/train.yaml    # options of st_train.py or its kin
train_config2=      # a second config, whose keys replace those of the first
decode_config=conf/decode.yaml  # those of st_trans.py
preprocess_config=  # such as conf/specaug.yaml
resume=             # a snapshot with the same options and data, or none to start afresh; by default a run continues
on_change=          # restart, warm, continue or refuse, if a run's options or data changed; by default restart
asr_model=          # a model whose encoder to start from
mt_model=           # a model whose decoder to start from
first_config=       # first train a recogniser by this config, which cuts long clips and labels unpaired_set
piece_seconds=      # the length to cut long clips to
asr_config=         # first train a recogniser by this config, to start the lower encoder
mt_config=          # first train a text translator, to start the upper encoder and the decoder
n_models=1          # translators to train, each with its own seed, and decode with as an ensemble
lm_config=          # such as conf/lm.yaml, to train a language model and decode with it
asr_recipe=         # in MT: an ASR recipe that has been run, whose results to translate too
set=                # options of the recipe, training or decoding, such as "lr=0.002 seed=2"; they name the run
sweep=              # a grid of them, such as "lr=0.001,0.002 seed=1,2", to run through cmd.sh
tag=                # names the experiment, instead of the configs' names

n_average=5         # snapshots to average
use_valbest_average=true  # average the best snapshots rather than the last
metric=             # what they are best in, such as loss or wer; by default the first of bleu, acc and loss in the log
trans_model=model.acc.best  # the file to decode with if n_average is 0
remove_nonverbal=false    # leave text in round brackets out of the scores
character_level=false     # compute BLEU over characters, for a language without spaces
confidence=false    # give the scores 95% confidence intervals
