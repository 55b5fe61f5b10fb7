"""A discount and a prior, tabulated for the fused kernel."""

from typing import Any

import numpy as np

from deciban._jit import aligned
from deciban.scoring.fused import MAX_WORDS, Shortcuts
from deciban.scoring.posterior import IMPOSSIBLE, Rules
from deciban.tables.lexicon.table import handicaps_leaving
from deciban.tables.lexicon.words import BLOCK, EXCLUDED
from deciban.tables.packed.kernels import LANES
from deciban.tables.packed.rows import STEP

# Under a smaller discount, sums too close to tell apart in a double could differ by whole steps.
_LEAST_SCALE = 1e-9


def shortcuts_of(rules: Rules, discount: Any) -> Shortcuts:
    """Return what lets one kernel judge a lexicon's sums without looking at every class."""
    scales = STEP * np.asarray(discount(np.arange(MAX_WORDS + 1.0)), np.float64)
    log_prior = np.pad(rules.log_prior, (0, LANES - rules.n_classes), constant_values=IMPOSSIBLE)
    deficit, is_contender = log_prior - log_prior.max(), log_prior > IMPOSSIBLE
    # With no word weighed the sums are 0, and any scale ranks the classes.
    in_block = np.append(STEP, scales[1 : BLOCK + 1])[:, None]
    rough_priors = aligned((BLOCK + 1, LANES), np.int16)
    rough_priors[:] = np.maximum(deficit / in_block.clip(_LEAST_SCALE), EXCLUDED).round()
    return Shortcuts(
        scales=scales,
        rough_priors=rough_priors,
        trusts_rough_priors=in_block.min() > _LEAST_SCALE and not rules.rejection,
        contenders=handicaps_leaving(np.flatnonzero(is_contender)),
        outsiders=handicaps_leaving(np.flatnonzero(rules.column_of < 0)),
        prior=np.exp(log_prior),
        prior_spread=-deficit[is_contender].min(),
        favourite=log_prior.argmax(),
    )
