"""Folders of pretrained models of every kind, tiny and random."""

import io
import json

import pytest
import sentencepiece
import torch

transformers = pytest.importorskip("transformers")
tokenizers = pytest.importorskip("tokenizers")

PIECES = ["\u2581", *"ABCabc", "\u2581A", "\u2581a"]  # the toy corpus's D and d are new to them
STACKS = {
    "d_model": 16,
    **{
        f"{side}_{name}": size
        for side in ("encoder", "decoder")
        for name, size in {"layers": 2, "attention_heads": 2, "ffn_dim": 16}.items()
    },
}
SPEECH = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 16,
}
SPEECH |= {"conv_dim": [8] * 7, "num_conv_pos_embedding_groups": 2}
T5 = {
    "d_model": 16,
    "d_kv": 8,
    "d_ff": 16,
    "num_layers": 2,
    "num_heads": 2,
    "decoder_start_token_id": 0,
}
CODES = {"nllb": ["eng_Latn", "fra_Latn"], "mbart": ["en_XX", "fr_XX"]}
TRANSLATORS = {
    "t5": ("t5", T5),
    "flan": ("t5", T5 | {"tie_word_embeddings": False, "feed_forward_proj": "gated-gelu"}),
    "nllb": ("m2m_100", STACKS),
    "mbart": ("mbart", STACKS | {"scale_embedding": True}),
    "opus-mt": ("marian", STACKS | {"decoder_start_token_id": 0, "scale_embedding": True}),
}


def translator(name, folder):
    kind, sizes = TRANSLATORS[name]
    tokens = ["<pad>", "</s>", "<unk>", *PIECES, *CODES.get(name, ())]
    ids = {"pad_token_id": 0, "eos_token_id": 1, "vocab_size": len(tokens), "init_std": 0.3}
    model = transformers.AutoModelForSeq2SeqLM.from_config(
        transformers.AutoConfig.for_model(kind, **sizes, **ids)
    )
    if name == "flan":
        model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight))
    if hasattr(model, "final_logits_bias"):
        model.final_logits_bias.normal_()
    model.eval().save_pretrained(folder)
    (_write_marian_files if kind == "marian" else _write_tokenizer)(tokens, folder)
    return model, tokens


def _write_tokenizer(tokens, folder):
    backend = tokenizers.Tokenizer(tokenizers.models.Unigram([(own, -1.0) for own in tokens], 2))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    backend.add_special_tokens([own for own in tokens if own not in PIECES])
    transformers.PreTrainedTokenizerFast(tokenizer_object=backend).save_pretrained(folder)


def _write_marian_files(tokens, folder):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["A B C a b c"]),
        model_writer=(pieces := io.BytesIO()),
        model_type="char",
        minloglevel=2,
    )
    for side in ("source", "target"):
        (folder / f"{side}.spm").write_bytes(pieces.getvalue())
    (folder / "vocab.json").write_text(json.dumps({own: n for n, own in enumerate(tokens)}))


def whisper(folder, **changes):
    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    names = [
        "endoftext",
        "startoftranscript",
        "en",
        "fr",
        "translate",
        "transcribe",
        "nospeech",
        "notimestamps",
    ]
    special = [f"<|{name}|>" for name in names]
    vocabulary = {own: n for n, own in enumerate([*letters, "\u0120a", *special])}
    tokeniser = transformers.WhisperTokenizer(vocab=vocabulary, merges=[("\u0120", "a")])
    tokeniser.add_special_tokens({"additional_special_tokens": special})
    ids = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id"], vocabulary[special[0]])
    ids |= {"decoder_start_token_id": vocabulary[special[1]], "vocab_size": len(vocabulary)}
    config = transformers.WhisperConfig(
        **STACKS | ids | {"max_target_positions": 24, "init_std": 0.3} | changes
    )
    (model := transformers.WhisperForConditionalGeneration(config).eval()).save_pretrained(folder)
    transformers.WhisperProcessor(
        transformers.WhisperFeatureExtractor(), tokeniser
    ).save_pretrained(folder)
    return model, vocabulary


def ctc(folder, languages=()):
    """With languages it is an MMS, whose adapter for the last one is returned with it."""
    from safetensors.torch import save_file

    letters = {own: n for n, own in enumerate(["<s>", "<pad>", "</s>", "<unk>", "|", *"ABC"])}
    mms = {"adapter_attn_dim": 4, "do_stable_layer_norm": True, "feat_extract_norm": "layer"}
    config = transformers.Wav2Vec2Config(
        **SPEECH, **mms if languages else {}, vocab_size=8, pad_token_id=1
    )
    (model := transformers.Wav2Vec2ForCTC(config).eval()).save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    for language in languages:
        own = {
            k: v.normal_()
            for k, v in model.state_dict().items()
            if "adapter" in k or "lm_head" in k
        }
        save_file(own, folder / f"adapter.{language}.safetensors")
    (folder / "vocab.json").write_text(json.dumps(dict.fromkeys(languages, letters) or letters))
    return model
