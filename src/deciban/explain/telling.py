"""The tokens that tell two classes apart most."""

from typing import Any, NamedTuple

import numpy as np

from deciban.scoring.naming import column_named
from deciban.scoring.scorer import Scorer
from deciban.tables.ngrams.table import NgramTable

_CELLS = 1 << 20
# Tables are put on one scale by their discounts for a text of this many tokens.
_TYPICAL_TOKENS = 1000


class TellingToken(NamedTuple):
    """A token's evidence for one class against another, in nats.

    `importance` ranks them: the weighted log Bayes factor, times how much more often the one class
    uses the token, times the table's discount. A token seen once thus does not lead the list.
    """

    token: str
    log_bayes_factor: float
    weight: float
    importance: float
    table: int


def telling_tokens(scorer: Scorer, label: Any, against: Any, n: int) -> list[TellingToken]:
    """Return the `n` tokens with the highest importance for `label` against `against`."""
    pair = np.flatnonzero(scorer.decision.candidates)[
        [column_named(c, scorer.decision) for c in (label, against)]
    ]
    if pair[0] == pair[1] or n < 1:
        raise ValueError(f"expected two classes and n >= 1, got {label!r}, {against!r} and {n}")
    found: list[TellingToken] = []
    for place, (table, discount) in enumerate(zip(scorer.tables, scorer.discounts, strict=True)):
        if not isinstance(table, NgramTable) or table.spellings is None:
            continue
        spelled = np.flatnonzero(np.diff(table.spellings.bounds))
        step = max(1, _CELLS // table.n_classes)
        for first in range(0, len(spelled), step):
            tokens = table.spellings[spelled[first : first + step]]
            factors = table.factors_of_spellings(tokens)
            evidence = factors.fitted[:, pair[0]] - factors.fitted[:, pair[1]]
            rates = np.exp(factors.naive[:, pair] + factors.log_background[:, None])
            excess = np.nan_to_num(np.abs(rates[:, 0] - rates[:, 1])) * table.context_rates(tokens)
            importance = discount(_TYPICAL_TOKENS) * factors.weight * evidence * excess
            best = np.argsort(-importance, kind="stable")[:n]
            columns = (values[best].tolist() for values in (evidence, factors.weight, importance))
            found += map(TellingToken, tokens[best], *columns, [place] * n)
    if not any(getattr(table, "spellings", None) is not None for table in scorer.tables):
        raise ValueError(
            "this model keeps only hashes of its tokens, so it cannot list them; "
            "explain(text) shows the tokens of any text that you give it"
        )
    found.sort(key=lambda token: -token.importance)
    return [token for token in found[:n] if token.importance > 0]
