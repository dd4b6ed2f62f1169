"""Four utterances of tones as waveforms, for models that read those."""

import tones

SENTENCES = ["abd", "ca", "dcab", "bb"]


class WaveformSet:
    def __init__(self, espst, folder):
        self.espst, self.folder, self.json = espst, folder, folder / "data.json"
        folder.mkdir()
        tables = {
            "wav.scp": [tones.write(folder / f"{own}.wav", tones.say(own)) for own in SENTENCES],
            "utt2spk": ["someone"] * 4,
            "source": [" ".join(own) for own in SENTENCES],
            "target": [" ".join(own.upper()) + " é" for own in SENTENCES],
        }
        for name, values in tables.items():
            lines = (f"u{n} {own}\n" for n, own in enumerate(values))
            (folder / name).write_text("".join(lines), "utf-8")
        espst("make_waveforms", folder, "--nj", 1)

    def flags(self, task, pieces=None, own_source=False):
        """Return a task's training flags, in the units of the model `pieces` if there is one."""
        folder = self.folder
        source, target = folder / "source", folder / "target"
        units = ["--bpemodel", folder / "pieces"] if pieces else []
        taken = ["--bpemode", "bpe", "--pretrained", pieces] if pieces else []
        self.espst("make_dict", target, source, "--out", folder / "dict", *units, *taken)
        self.espst("make_dict", source, "--out", folder / "src_dict")
        dicts = ["--dict", folder / "dict", *["--src-dict", folder / "src_dict"] * own_source]
        inputs = ["--feat", folder / "feats.scp", "--text", target, "--src-text", source]
        self.espst("make_json", folder, self.json, "--task", task, *inputs, *units, *dicts)
        return [*dicts, "--train-json", self.json, "--valid-json", self.json, "--batch-size", 2]
