"""A discount and a decision, tabulated by lane for the fused kernel."""

import numpy as np

from deciban.arrays import Flags, Int16s
from deciban.evidence import Discount
from deciban.scoring.decision import Decision
from deciban.scoring.kernels.fused import MAX_WORDS, Shortcuts
from deciban.scoring.kernels.posterior import IMPOSSIBLE, NEGLIGIBLE
from deciban.tables.lexicon.table import LEAST_SCALE, Lexicon
from deciban.tables.lexicon.words import BLOCK, EXCLUDED
from deciban.tables.packed.kernels import LANES
from deciban.tables.packed.rows import STEP


def shortcuts_of(lexicon: Lexicon, discount: Discount, decision: Decision) -> Shortcuts:
    """Return what lets one kernel judge a lexicon's sums without looking at every class."""
    scales, log_prior = STEP * discount(np.arange(MAX_WORDS + 1.0)), decision.rules.log_prior
    is_contender = log_prior > IMPOSSIBLE
    deficits = lexicon.by_lane((log_prior.max() - log_prior) * is_contender, 0, np.float64)
    by_prior = np.lexsort((-log_prior, ~decision.candidates))

    def first_lanes(is_left: Flags) -> Int16s:
        mask = lexicon.mask_of(is_left)
        mask[lexicon.twins[:, 1]] = EXCLUDED
        return mask

    none = decision.none
    leads = np.where(decision.candidates, -IMPOSSIBLE, none.outsider_leads)
    # Then even a text that its leader fits well needs a closer look.
    is_sensitive = decision.rejection or (none.atypicality and none.missing_prior > -NEGLIGIBLE)
    return Shortcuts(
        scales=scales,
        trusts_leaders=scales[1 : BLOCK + 1].min() > LEAST_SCALE and not is_sensitive,
        class_of=lexicon.by_lane(np.arange(len(log_prior)), 0, np.int32),
        twins=lexicon.twins,
        n_twins=np.searchsorted(
            lexicon.twins[:, 1], np.arange(len(lexicon.panels) + 1) * LANES
        ).astype(np.int32),
        candidates=first_lanes(decision.candidates),
        contenders=first_lanes(is_contender),
        outsiders=lexicon.mask_of(~decision.candidates),
        outsider_leads=lexicon.by_lane(leads, -IMPOSSIBLE, np.float64),
        least_lead=leads.min(),
        prior=np.exp(log_prior),
        favourites=lexicon.lanes[lexicon.first_columns[by_prior]],
        spreads=np.append(0, np.maximum.accumulate(deficits.reshape(-1, LANES).max(axis=1))),
    )
