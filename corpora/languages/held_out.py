"""Keep text back from training, and fit the discount, typicality and stopping rule on it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from corpora.languages.sources import Document, Floats
from deciban.arrays import Flags, Int64s
from deciban.evidence import Discount, PowerLaw, fit_discount
from deciban.model import Model, Typicality
from deciban.tables.table import FIT, READ, WEIGHTED, N
from deciban.text import Texts
from deciban.training import LANGUAGE_TOKENIZER, Vocabulary
from deciban.training.calibration.boundaries import fit_boundaries

# Other lines of the same page flatter a held-out line. So where a language has web text, these
# sources are held out whole. Where it has none, the smallest is, if two others remain.
WHOLE_SOURCES, SMALLEST_SOURCE = ("nusax", "storybooks", "tatoeba", "tico19", "ud", "udhr"), "udhr"
SAMPLED_SOURCES = ("hplt", "latinlibrary", "nusax", "oldi-seed", "tatoeba")
SAMPLED_SHARE, MOST_SAMPLED = 0.1, 400
# No source has more lines than this in either half, or the largest would drown the others.
MOST_LINES = 200
# For each language: the snippets of each of these numbers of tokens, and the lines to stream.
LENGTHS, SNIPPETS, STREAMS = (1, 2, 4, 8, 16, 32), 200, 40
# Web text has lines in the wrong language. This share of snippets, the most contrary, is set aside.
MISLABELLED = 0.003

Lines = Sequence[Sequence[str]]


def split(documents: Sequence[Document]) -> tuple[list[Document], list[Document]]:
    """Divide one language's shuffled files into those to train on and those to hold out."""
    has_web_text = any(document.source == "hplt" for document in documents)
    whole = WHOLE_SOURCES if has_web_text else (SMALLEST_SOURCE,) * (len(documents) > 2)
    training, held = [], []
    for document in documents:
        if document.source in whole:
            held.append(document)
            continue
        count = min(int(SAMPLED_SHARE * len(document.lines)), MOST_SAMPLED)
        if count and document.source in SAMPLED_SOURCES:
            held.append(replace(document, lines=document.lines[:count]))
            document = replace(document, lines=document.lines[count:])
        training.append(document)
    return training, held


def halves(held: Sequence[Document]) -> tuple[list[Document], list[Document]]:
    """Divide held-out text into a half to fit on and a half to measure on."""
    fitting, measuring = (
        [replace(document, lines=document.lines[first::2][:MOST_LINES]) for document in held]
        for first in (0, 1)
    )
    return fitting, measuring


def calibrate(model: Model, held_out: Sequence[Document]) -> Model:
    """Fit a model to lines that it has not seen. Each language counts as much as its prior."""
    random, weights = np.random.default_rng(0), model.prior / model.prior.mean()
    lines = [
        _shuffled_tokens([line for d in held_out if d.tag == tag for line in d.lines], random)
        for tag in model.labels.tolist()
    ]
    snippets = [list(_snippets(own, random)) for own in lines]
    labels = np.repeat(range(len(lines)), [len(own) for own in snippets])
    (tally,) = model.scorer.tally(Texts.of([text for own in snippets for text in own]))
    discount = _fit_power_law(tally.sums[:, WEIGHTED], tally.counts[:, N], labels, weights)
    fit = tally.sums[np.arange(len(labels)), FIT, labels]
    typicality = Typicality.fit(fit, tally.counts[:, READ], labels, len(lines))
    model = replace(model, discounts=discount, typicality=typicality)

    streams = [(line, label) for label, own in enumerate(lines) for line in own[:STREAMS]]
    paths = [_running_odds(model, line, label) for line, label in streams]
    importance = weights[[label for _, label in streams]]
    return replace(model, boundaries=fit_boundaries(paths, importance))


def _fit_power_law(scores: Floats, n: Floats, labels: Int64s, weights: Floats) -> Discount:
    deficit = (scores.max(axis=1) - scores[np.arange(len(labels)), labels]) / np.sqrt(n.clip(1))
    bar = np.quantile(deficit, 1 - MISLABELLED, weights=weights[labels], method="inverted_cdf")
    importance = weights[labels] * (deficit <= bar)
    return fit_discount(
        PowerLaw(1, 0.5), scores, n, labels, log_prior=np.log(weights), sample_weight=importance
    )


def _shuffled_tokens(lines: Sequence[str], random: np.random.Generator) -> Lines:
    vocabulary = Vocabulary(LANGUAGE_TOKENIZER)
    encoded = vocabulary.encode(lines)
    tokens = np.array(list(vocabulary.spellings), object)[encoded.ids]
    split = [line.tolist() for line in np.split(tokens, encoded.bounds[1:-1]) if len(line)]
    return [split[index] for index in random.permutation(len(split))]


def _snippets(lines: Lines, random: np.random.Generator) -> Iterator[str]:
    for length in LENGTHS:
        # Each distinct run counts once, since people rarely ask for the language of "the".
        runs = sorted(
            {
                " ".join(line[start : start + length])
                for line in lines
                for start in range(0, len(line) - length + 1, length)
            }
        )
        yield from (runs[index] for index in random.permutation(len(runs))[:SNIPPETS])


def _running_odds(model: Model, line: Sequence[str], label: int) -> tuple[Floats, Flags]:
    """Return the leader's log odds against the rest after each token, and whether it is right."""
    openings = [" ".join(line[: end + 1]) for end in range(min(len(line), LENGTHS[-1]))]
    scores = model.scorer.log_scores(model.scorer.tally(Texts.of(openings)))
    ranked = np.sort(scores, axis=1)
    return ranked[:, -1] - logsumexp(ranked[:, :-1], axis=1), scores.argmax(axis=1) == label
