"""Read the training sources into counts over one vocabulary."""

import csv
import functools
import lzma
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import regex
import wordfreq
from numpy.typing import ArrayLike, NDArray

from deciban.text import Spellings
from deciban.training import Vocabulary

MANIFEST = tomllib.loads(Path(__file__).with_name("manifest.toml").read_text(encoding="utf-8"))

Ids = NDArray[np.int32]
Floats = NDArray[np.float64]

_SCRIPT_PARTS = {"Hans": ["Hani"], "Hant": ["Hani"], "Jpan": ["Hani", "Hira", "Kana"]}
_SCRIPT_PARTS["Kore"] = ["Hani", "Hang"]
# Social media has enough mashing to get these into wordfreq's lists. They are no language's words.
_KEYBOARD_RUN = regex.compile("qwert|asdf|sdfg|dfgh|fghj|ghjk|hjkl|zxcv|xcvb|йцук|фыва")
_CYRILLIC = [*"љњџабвгдђежзијклмнопрстћуфхцчш"]
_LATIN = ["lj", "nj", "dž", *"abvgdđežzijklmnoprstćufhcčš"]  # The pairs must be replaced first.


def count_words(
    vocabulary: Vocabulary, texts: Sequence[str], weights: ArrayLike = 1.0
) -> tuple[Ids, Floats]:
    """Return the ids of the texts' words, and for each the summed weight of its texts."""
    encoded = vocabulary.encode(texts)
    amounts = np.repeat(np.broadcast_to(weights, len(texts)), np.diff(encoded.bounds))
    return summed([encoded.ids], [amounts])


def summed(ids: Sequence[Ids], values: Sequence[Floats]) -> tuple[Ids, Floats]:
    """Add up the values of each id."""
    distinct, inverse = np.unique(np.concatenate(ids), return_inverse=True)
    return distinct, np.bincount(inverse, np.concatenate(values))


@dataclass(frozen=True)
class Document:
    """One source's file for one language: sentences, or words with their weights."""

    source: str
    tag: str
    lines: list[str]
    weights: Floats | None = None


@dataclass(frozen=True)
class Sample:
    """A document's counts, scaled so that the rarest word it could have shown counts one."""

    source: str
    tag: str
    ids: Ids
    counts: Floats
    is_text: bool

    @classmethod
    def of(cls, document: Document, vocabulary: Vocabulary) -> "Sample":
        """Count a document's words."""
        weights = 1.0 if document.weights is None else document.weights / document.weights.min()
        ids, counts = count_words(vocabulary, document.lines, weights)
        return cls(document.source, document.tag, ids, counts, document.weights is None)

    @property
    def depth(self) -> float:
        """The length of a text that would show words as rare as this sample does."""
        return float(self.counts.sum())


def depths(samples: Sequence[Sample], tags: Sequence[str]) -> Floats:
    """Return the summed depth of each language's samples."""
    columns = [tags.index(sample.tag) for sample in samples]
    return np.bincount(columns, [sample.depth for sample in samples], len(tags))


def read_scripts(data: Path) -> dict[str, str]:
    """Return the script of each of the model's languages, sorted by tag."""
    with (data / "coverage.tsv").open(encoding="utf-8") as file:
        scripts = {row["tag"]: row["script"] for row in csv.DictReader(file, delimiter="\t")}
    return {tag: scripts[tag] for tag in sorted(scripts) if tag not in MANIFEST["left_out"]}


def read_documents(data: Path, tag: str) -> Iterator[Document]:
    """Yield every source of one language."""
    yield from _read_files(data, tag)
    # Serbian's scripts map one to one. Latin has the longer lists, and most of the dialogue.
    if tag == "sr-Latn":
        texts = (document for document in _read_files(data, "sr") if document.weights is None)
        yield from (_transliterated(text, tag, _CYRILLIC, _LATIN) for text in texts)
    if tag == "sr":
        for document in _read_files(data, "sr-Latn"):
            if document.source in ("opensubtitles", "tatoeba", "xed"):
                yield _transliterated(document, tag, _LATIN, _CYRILLIC)
    code = next((code for code, tags in MANIFEST["wordfreq"].items() if tag in tags), tag)
    if path := wordfreq.available_languages().get(code):
        # Band i holds the words with a frequency of -i centibels.
        bands = wordfreq.read_cBpack(path)
        weights = np.repeat(10 ** (-np.arange(len(bands)) / 100), [len(band) for band in bands])
        words = ["" if _KEYBOARD_RUN.search(word) else word for band in bands for word in band]
        yield Document("wordfreq", tag, words, weights)


def in_script(words: Spellings, script: str) -> NDArray[np.bool_]:
    """Say which words have a letter of a script. Chuvash and Ossetian mix in Latin ones."""
    return np.logical_or.reduceat(_letters_of(script)[words.codes], words.bounds[:-1])


def _read_files(data: Path, tag: str) -> Iterator[Document]:
    for source in MANIFEST["sources"]:
        for path in sorted((data / "train" / source).glob(f"{tag}.*.xz")):
            lines = lzma.decompress(path.read_bytes()).decode().rstrip("\n").split("\n")
            if path.name.endswith(".txt.xz"):
                yield Document(source, tag, lines)
                continue
            words, numbers = zip(*(line.split("\t") for line in lines), strict=True)
            weights = np.array(numbers, float)
            if path.name.endswith(".rank.xz"):
                weights = 1 / (weights + 2)  # Zipf and Mandelbrot's law.
            yield Document(source, tag, list(words), weights)


def _transliterated(document: Document, tag: str, old: list[str], new: list[str]) -> Document:
    text = "\n".join(document.lines).lower()
    for letter, replacement in zip(old, new, strict=True):
        text = text.replace(letter, replacement)
    return replace(document, tag=tag, lines=text.split("\n"))


@functools.cache
def _letters_of(script: str) -> NDArray[np.bool_]:
    parts = "".join(rf"\p{{scx={part}}}" for part in _SCRIPT_PARTS.get(script, [script]))
    every = "".join(map(chr, range(0x40000)))
    allowed = np.zeros(len(every), bool)
    allowed[[ord(letter) for letter in regex.findall(rf"(?=\p{{L}})[{parts}]", every)]] = True
    return allowed
