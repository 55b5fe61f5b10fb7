"""The evidence calculus on plain numbers from any source.

Logarithms are natural unless a name says decibans. With two classes a ratio is the second class
(label 1) against the first (label 0). Importing this package needs only NumPy.

>>> from deciban.evidence import Threshold, score
>>> round(score([3, 4, 2]).odds)
24
>>> round(score([96], discount=Threshold(20)).probability, 4)
0.5568
"""

from deciban.evidence.correlation import dependence, effective_count
from deciban.evidence.decisions import (
    abstention_costs,
    expected_costs,
    maximum_a_posteriori,
    maximum_likelihood,
    minimum_risk,
)
from deciban.evidence.discounts import (
    Custom,
    Discount,
    DiscountFunction,
    Equicorrelated,
    Logarithmic,
    NoDiscount,
    Normalize,
    PowerLaw,
    Product,
    Root,
    Threshold,
    as_discount,
)
from deciban.evidence.fitting import fit_discount
from deciban.evidence.intervals import (
    Interval,
    confidence_interval,
    credible_interval,
    dependent_interval,
)
from deciban.evidence.measures import (
    ReliabilityCurve,
    brier_score,
    calibration_error,
    cllr,
    log_loss,
    log_loss_of_scores,
    minimum_cllr,
    reliability_curve,
)
from deciban.evidence.odds import (
    DECIBANS_PER_NAT,
    decibans_to_log_odds,
    decibans_to_odds,
    decibans_to_probability,
    log_odds_against_rest,
    log_odds_to_decibans,
    log_odds_to_odds,
    log_odds_to_probability,
    normalize_log,
    odds_to_decibans,
    odds_to_log_odds,
    odds_to_probability,
    probability_to_decibans,
    probability_to_log_odds,
    probability_to_odds,
)
from deciban.evidence.stopping import StoppingRule
from deciban.evidence.weighted_score import (
    Score,
    SequentialTest,
    running_log_odds,
    score,
    score_log,
)

__all__ = [
    "DECIBANS_PER_NAT",
    "Custom",
    "Discount",
    "DiscountFunction",
    "Equicorrelated",
    "Interval",
    "Logarithmic",
    "NoDiscount",
    "Normalize",
    "PowerLaw",
    "Product",
    "ReliabilityCurve",
    "Root",
    "Score",
    "SequentialTest",
    "StoppingRule",
    "Threshold",
    "abstention_costs",
    "as_discount",
    "brier_score",
    "calibration_error",
    "cllr",
    "confidence_interval",
    "credible_interval",
    "decibans_to_log_odds",
    "decibans_to_odds",
    "decibans_to_probability",
    "dependence",
    "dependent_interval",
    "effective_count",
    "expected_costs",
    "fit_discount",
    "log_loss",
    "log_loss_of_scores",
    "log_odds_against_rest",
    "log_odds_to_decibans",
    "log_odds_to_odds",
    "log_odds_to_probability",
    "maximum_a_posteriori",
    "maximum_likelihood",
    "minimum_cllr",
    "minimum_risk",
    "normalize_log",
    "odds_to_decibans",
    "odds_to_log_odds",
    "odds_to_probability",
    "probability_to_decibans",
    "probability_to_log_odds",
    "probability_to_odds",
    "reliability_curve",
    "running_log_odds",
    "score",
    "score_log",
]
