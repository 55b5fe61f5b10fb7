"""How much each language is written."""

from collections.abc import Sequence

import numpy as np
from langcodes import Language

from corpora.languages.sources import Floats

# CLDR counts almost nobody for Latin, Esperanto and some living languages.
FEWEST_WRITERS = 100_000
# English is written far more than its writers' number suggests, and its greetings most of all.
# How much more is a judgement: held-out text says nothing of how often each language is asked for.
ENGLISH_FACTOR = 3.0


def usage(tags: Sequence[str], depths: Floats) -> Floats:
    """Weigh each language by its writers, from CLDR, and by how much of it the sources found.

    Both are damped. People ask for a text's language because it may be an unexpected one, so a
    prior in full proportion to the world's writing would overrule too many short texts.
    """
    writers = np.array([Language.get(tag).writing_population() for tag in tags])
    weights = np.maximum(writers, FEWEST_WRITERS) ** 0.5 * depths**0.25
    return weights / weights.sum()


def default_prior(tags: Sequence[str], usage: Floats) -> Floats:
    """Return the weight of each language before any text is read."""
    return usage * np.where(np.equal(tags, "en"), ENGLISH_FACTOR, 1)
