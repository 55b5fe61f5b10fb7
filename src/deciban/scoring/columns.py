"""The names, order and contents of the columns in which verdicts leave the library."""

from deciban.answers import Answers, Coded, Fields
from deciban.scoring.verdict import LANGUAGE_COLUMNS, REASONS, UNDETERMINED, Verdicts


def columns_of(verdicts: Verdicts) -> Answers:
    """Lay verdicts out. Which columns there are depends on the model, and never on the texts."""
    # Index -1, which stands for no answer, picks the last value.
    labels = [*verdicts.classes.tolist(), UNDETERMINED]
    answer: Fields = {
        "label": Coded(verdicts.index, labels),
        "probability": verdicts.probability,
        "naive_probability": verdicts.naive_probability,
        "typicality": verdicts.typicality,
    }
    top: list[Fields] = [
        {
            "label": Coded(verdicts.top_index[:, rank], labels),
            "probability": verdicts.top_probability[:, rank],
            "naive_probability": verdicts.top_naive_probability[:, rank],
        }
        for rank in range(verdicts.top_index.shape[1] * verdicts.ranked)
    ]
    details: Fields = {}
    if verdicts.may_reject:
        details["none_probability"] = verdicts.none_probability
        details["reason"] = Coded(verdicts.reason_index, REASONS)
    if languages := list(filter(None, verdicts.languages)):
        answer["share"] = verdicts.share
        for name, facts in zip(LANGUAGE_COLUMNS, zip(*languages, strict=True), strict=True):
            details[name] = Coded(verdicts.index, (*facts, None))
    return Answers(answer, top, details)
