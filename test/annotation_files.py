"""Write ELAN files and TextGrids as their programs do, without espst's own writers."""

from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr

import numpy as np

import tones

TYPES = """
<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="aligned" TIME_ALIGNABLE="true"/>
<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="timed" CONSTRAINTS="Time_Subdivision" TIME_ALIGNABLE="true"/>
<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="one" CONSTRAINTS="Symbolic_Association"/>
<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="many" CONSTRAINTS="Symbolic_Subdivision"/>
<CONSTRAINT STEREOTYPE="Time_Subdivision"/>
<CONSTRAINT STEREOTYPE="Symbolic_Association"/>
<CONSTRAINT STEREOTYPE="Symbolic_Subdivision"/>
"""


class Eaf:
    """Each method adds a tier, and returns the ids of its annotations."""

    def __init__(self, media="story.wav", relative=None, origin=None):
        self.slots, self.tiers, self.count = [], [], 0
        self.media = f"MEDIA_URL={quoteattr('file:///C:/Users/someone/' + media)}"
        self.media += f" RELATIVE_MEDIA_URL={quoteattr(relative)}" if relative else ""
        self.media += f' TIME_ORIGIN="{origin}"' if origin else ""

    def slot(self, seconds):
        value = "" if seconds is None else f' TIME_VALUE="{round(1000 * seconds)}"'
        self.slots.append(f'<TIME_SLOT TIME_SLOT_ID="ts{len(self.slots) + 1}"{value}/>')
        return f"ts{len(self.slots)}"

    def _tier(self, name, kind, parent, speaker, tag, rows):
        ids = [f"a{self.count + number + 1}" for number in range(len(rows))]
        self.count += len(rows)
        given = {"TIER_ID": name, "PARENT_REF": parent, "PARTICIPANT": speaker}
        attributes = " ".join(f"{k}={quoteattr(v)}" for k, v in given.items() if v)
        body = "\n".join(
            f'<ANNOTATION><{tag} ANNOTATION_ID="{key}" {links}>'
            f"<ANNOTATION_VALUE>{escape(text)}</ANNOTATION_VALUE></{tag}></ANNOTATION>"
            for key, (links, text) in zip(ids, rows, strict=True)
        )
        self.tiers.append(f'<TIER LINGUISTIC_TYPE_REF="{kind}" {attributes}>\n{body}\n</TIER>')
        return ids

    def aligned(self, name, rows, speaker="", parent=""):
        """A time is in seconds, or is the id of a slot."""
        slots = ([t if isinstance(t, str) else self.slot(t) for t in row[:2]] for row in rows)
        links = ['TIME_SLOT_REF1="{}" TIME_SLOT_REF2="{}"'.format(*own) for own in slots]
        texts = list(zip(links, (row[2] for row in rows), strict=True))
        kind = "timed" if parent else "aligned"
        return self._tier(name, kind, parent, speaker, "ALIGNABLE_ANNOTATION", texts)

    def labels(self, name, parent, ids, texts):
        rows = [(f'ANNOTATION_REF="{key}"', text) for key, text in zip(ids, texts, strict=True)]
        return self._tier(name, "one", parent, "", "REF_ANNOTATION", rows)

    def parts(self, name, parent, ids, texts):
        """Subdivide each annotation into its text's words, and store the last first."""
        rows = []
        for key, text in zip(ids, texts, strict=True):
            for number, word in reversed(list(enumerate(text.split()))):
                before = f' PREVIOUS_ANNOTATION="a{self.count + len(rows) + 2}"' * bool(number)
                rows.append((f'ANNOTATION_REF="{key}"{before}', word))
        return self._tier(name, "many", parent, "", "REF_ANNOTATION", rows)

    def write(self, path):
        lines = [
            '<?xml version="1.0" encoding="UTF-8"?>',
            '<ANNOTATION_DOCUMENT AUTHOR="" DATE="2020-01-01T00:00:00Z" VERSION="3.0">',
            '<HEADER TIME_UNITS="milliseconds">',
            f'<MEDIA_DESCRIPTOR {self.media} MIME_TYPE="audio/x-wav"/></HEADER>',
            *("<TIME_ORDER>", *self.slots, "</TIME_ORDER>", *self.tiers, TYPES),
            "</ANNOTATION_DOCUMENT>",
        ]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(lines), "utf-8")
        return path


def write_story(path, utterances, translated=True):
    """Write a recording and its ELAN file, from (samples, speaker, transcript, translation)."""
    eaf, parts, rows, now = Eaf(path.stem + ".wav"), [], {}, 0
    for samples, speaker, *texts in utterances:
        rows.setdefault(speaker, []).append((now, now + len(samples) / tones.RATE, *texts))
        parts += [samples, tones.hiss(0.5, 1e-4)]
        now += len(samples) / tones.RATE + 0.5
    for speaker, own in rows.items():
        numbered = [(*row[:2], f"{path.stem}.{n}") for n, row in enumerate(own)]
        ids = eaf.aligned(f"ref@{speaker}", numbered, speaker)
        ids = eaf.labels(f"tx@{speaker}", f"ref@{speaker}", ids, [row[2] for row in own])
        if translated:
            eaf.labels(f"ft@{speaker}", f"tx@{speaker}", ids, [row[3] for row in own])
    tones.write(path.with_suffix(".wav"), np.concatenate(parts))
    return eaf.write(path)


def write_textgrid(path, tiers, seconds):
    """Write the short form, from each tier's (start, end, text)."""
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", 0, seconds, "<exists>"]
    lines.append(len(tiers))
    for name, rows in tiers.items():
        lines += ['"IntervalTier"', f'"{name}"', 0, seconds, len(rows)]
        lines += [own for a, b, text in rows for own in (a, b, '"' + text.replace('"', '""') + '"')]
    path.write_text("\n".join(map(str, lines)) + "\n", "utf-8")
    return path


def values(path):
    """Return each tier's texts."""
    tiers = ElementTree.parse(path).iterfind("TIER")
    return {t.get("TIER_ID"): [v.text or "" for v in t.iter("ANNOTATION_VALUE")] for t in tiers}


def correct(path, tier, index, text):
    """Edit an annotation, as a person would in ELAN."""
    tree = ElementTree.parse(path)
    tree.findall(f"TIER[@TIER_ID='{tier}']//ANNOTATION_VALUE")[index].text = text
    tree.write(path, "utf-8")
