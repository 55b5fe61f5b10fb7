"""Keep text back from training, and fit the discount and the typicality on it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from corpora.languages.sources import Document, Floats
from deciban.evidence import PowerLaw, fit_discount
from deciban.model import Model, Typicality
from deciban.model.table import FIT, READ, WEIGHTED, N
from deciban.text import Texts

# Other lines of the same page flatter a held-out line. So where a language has web text to spare,
# these sources are held out whole.
WHOLE_SOURCES = ("ud", "udhr")
SAMPLED_SOURCES = ("hplt", "latinlibrary", "nusax", "oldi-seed", "tatoeba")
SAMPLED_SHARE, MOST_SAMPLED = 0.1, 400
# Snippets of each of these numbers of tokens, for each language.
LENGTHS, SNIPPETS = (1, 2, 4, 8, 16, 32), 100


def split(documents: Sequence[Document]) -> Iterator[tuple[Document, Document]]:
    """Part each of one language's documents into lines to train on and lines to hold out."""
    has_web_text = any(document.source == "hplt" for document in documents)
    for document in documents:
        count = 0
        if document.source in WHOLE_SOURCES and has_web_text:
            count = len(document.lines)
        elif document.source in SAMPLED_SOURCES:  # The files are already shuffled.
            count = min(int(SAMPLED_SHARE * len(document.lines)), MOST_SAMPLED)
        lines = document.lines
        yield replace(document, lines=lines[count:]), replace(document, lines=lines[:count])


def calibrate(model: Model, held_out: Mapping[str, Sequence[str]], weights: Floats) -> Model:
    """Fit a model's discount and typicality. `weights` says how much each language counts."""
    random = np.random.default_rng(0)
    texts, labels = [], []
    for column, tag in enumerate(model.labels.tolist()):
        lines = [model.tables[0].tokenizer.split(line) for line in held_out[tag]]
        snippets = list(_snippets(lines, random))
        texts += snippets
        labels += [column] * len(snippets)
    (tally,) = model.scorer.tally(Texts.of(texts))
    discount = fit_discount(
        PowerLaw(1, 0.3),
        tally.sums[:, WEIGHTED],
        tally.counts[:, N],
        labels,
        log_prior=np.log(weights),
        sample_weight=weights[labels],
    )
    fit = tally.sums[np.arange(len(labels)), FIT, labels]
    typicality = Typicality.fit(fit, tally.counts[:, READ], labels, len(weights))
    return replace(model, discounts=discount, typicality=typicality)


def _snippets(lines: Sequence[list[str]], random: np.random.Generator) -> Iterator[str]:
    for length in LENGTHS:
        long_enough = [line for line in lines if len(line) >= length]
        for index in random.permutation(len(long_enough))[:SNIPPETS]:
            start = random.integers(len(long_enough[index]) - length + 1)
            yield " ".join(long_enough[index][start : start + length])
