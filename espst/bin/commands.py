"""Every command. Those that ESPnet1's recipes call also have a link of their name in utils/."""

from typing import NamedTuple


class Command(NamedTuple):
    """The function of that name, less its extension, in `espst.bin.MODULE`."""

    module: str
    summary: str
    takes_config: bool = False


COMMANDS = {
    "st_train.py": Command("models", "Train a speech translation model", takes_config=True),
    "st_trans.py": Command("models", "Translate a data.json", takes_config=True),
    "asr_train.py": Command("models", "Train a speech recognition model", takes_config=True),
    "asr_recog.py": Command("models", "Recognise a data.json", takes_config=True),
    "mt_train.py": Command("models", "Train a text translation model", takes_config=True),
    "mt_trans.py": Command("models", "Translate the texts of a data.json", takes_config=True),
    "lm_train.py": Command("models", "Train a language model", takes_config=True),
    "average_checkpoints.py": Command("models", "Average the best or the last snapshots"),
    "export_recogniser": Command("models", "Save an ST model's lower encoder and CTC alone"),
    "score_bleu.sh": Command("results", "Score a decoding folder: BLEU, chrF and TER"),
    "score_sclite.sh": Command("results", "Score a decoding folder: error rates"),
    "score_sclite_case.sh": Command("results", "The same, without case or punctuation"),
    "calculate_rtf.py": Command("results", "Print the real-time factor of decoding"),
    "json2text.py": Command("results", "Write a result's texts as tables"),
    "json2trn.py": Command("results", "Write a result's tokens as .trn files"),
    "json2trn_mt.py": Command("results", "The same, with references as words"),
    "distil_json": Command("results", "Put a teacher's translations into a data.json"),
    "check": Command("checks", "Report all the problems of a data directory or a data.json"),
    "validate_data_dir.sh": Command("data_dirs", "Check that a data directory's tables agree"),
    "fix_data_dir.sh": Command("data_dirs", "Sort the tables and drop incomplete utterances"),
    "subset_data_dir.sh": Command("data_dirs", "Take some of the utterances"),
    "reduce_data_dir.sh": Command("data_dirs", "Take the utterances in a list"),
    "combine_data.sh": Command("data_dirs", "Join data directories"),
    "divide_lang.sh": Command("data_dirs", "Make a data directory for each language"),
    "remove_longshortdata.sh": Command("data_dirs", "Drop utterances by their length"),
    "clean_corpus.sh": Command("data_dirs", "The same, in all languages at once"),
    "perturb_speed": Command("data_dirs", "Copy a data directory at several speeds"),
    "perturb_data_dir_speed.sh": Command("data_dirs", "Copy it at one speed"),
    "make_fbank.sh": Command("features", "Compute Kaldi's filterbank features"),
    "make_fbank_pitch.sh": Command("features", "The same, with pitch"),
    "speed_perturb.sh": Command("features", "The same, on copies at several speeds"),
    "make_pretrained": Command("features", "Compute a frozen pretrained encoder's features"),
    "make_waveforms": Command("features", "Store the samples instead, to fine-tune one"),
    "compute-cmvn-stats": Command("features", "Compute the mean and variance of features"),
    "dump.sh": Command("features", "Normalise features and store them for training"),
    "filter_scp.pl": Command("tables", "Keep a table's lines whose ids are listed"),
    "utt2spk_to_spk2utt.pl": Command("tables", "Turn utt2spk into spk2utt"),
    "spk2utt_to_utt2spk.pl": Command("tables", "Turn spk2utt into utt2spk"),
    "apply_map.pl": Command("tables", "Replace fields by a table"),
    "sym2int.pl": Command("tables", "Replace tokens by their ids"),
    "filt.py": Command("tables", "Keep or drop the listed words"),
    "normalize-punctuation.perl": Command("moses", "Normalise punctuation as Moses does"),
    "tokenizer.perl": Command("moses", "Tokenise as Moses does"),
    "detokenizer.perl": Command("moses", "Undo that"),
    "lowercase.perl": Command("moses", "Put text in lower case"),
    "remove_punctuation.pl": Command("moses", "Drop punctuation but apostrophes"),
    "tokenize_text": Command("texts", "Normalise and tokenise a text table"),
    "make_dict": Command("texts", "Make a dictionary of characters or pieces"),
    "text2token.py": Command("tokens", "Split text into characters"),
    "spm_train": Command("tokens", "Train a SentencePiece model"),
    "spm_encode": Command("tokens", "Split text into its pieces"),
    "spm_decode": Command("tokens", "Join pieces into text"),
    "data2json.sh": Command("data_jsons", "Make a data.json"),
    "update_json.sh": Command("data_jsons", "Add transcripts to a data.json"),
    "splitjson.py": Command("data_jsons", "Split a data.json for parallel decoding"),
    "concatjson.py": Command("data_jsons", "Join data.json or result files"),
    "concat_json_multiref.py": Command("data_jsons", "Join data.json files of several references"),
    "run.pl": Command("recipes", "Run a command, or an array of them, with a log each"),
    "slurm.pl": Command("recipes", "The same, on Slurm"),
    "queue.pl": Command("recipes", "The same, on Grid Engine"),
    "get_yaml.py": Command("recipes", "Print a config's value"),
    "utils_dir": Command("recipes", "Print the folder of the recipe body and these commands"),
    "count_gpus": Command("recipes", "Print the number of GPUs that PyTorch can use"),
}
