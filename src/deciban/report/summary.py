"""What an explanation comes to, in words and short lists, for pages, terminals and plots alike."""

from collections.abc import Mapping
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

from deciban.evidence import log_odds_against_rest
from deciban.evidence.checks import Floats
from deciban.model import UNDETERMINED, Model
from deciban.model.explanation import Correction, Explanation
from deciban.report import wording
from deciban.report.escaping import printable

_LONGEST_TOKEN = 40
NAMED_SHARES = 4
# A text whose main language has less of it than this gets a warning.
_ONE_LANGUAGE = 0.95
_ATYPICAL = 0.01


class Voice:
    """Speaks of a model's classes, in plain text or in HTML."""

    def __init__(self, model: Model | None, *, html: bool = False) -> None:
        self._names = model.about.get("names", {}) if model and model.of_languages else {}
        self._html = html

    def plain(self, label: Any) -> str:
        """Return a class's label, with its name if it is a language that the model can name."""
        known = isinstance(self._names, dict) and label in self._names
        return printable(f"{self._names[label]} ({label})" if known else label)

    def name(self, label: Any) -> str:
        return self.say("<bdi>{}</bdi>" if self._html else "{}", self.plain(label))

    def say(self, sentence: str, *values: Any) -> str:
        return (Markup(sentence) if self._html else sentence).format(*values)

    def headline(self, explanation: Explanation) -> str:
        """Return the verdict in a few words."""
        verdict = explanation.verdict
        if verdict.label == UNDETERMINED and not verdict.probability:
            kind = "languages" if explanation.model.of_languages else "classes"
            return f"None of the model's {kind}" if explanation.weighed.any() else "No evidence"
        if not explanation.weighed.any():
            return "No evidence: only the prior"
        winner, log_odds = _leader(explanation)
        if verdict.mixed:
            return self.say("Mixed text, with {} in the lead", self.name(winner))
        if len(explanation.classes) == 1:
            return self.say("{}, the only candidate", self.name(winner))
        if log_odds <= 0:
            return self.say("Undecided, with {} in the lead", self.name(winner))
        return self.say("{} {}", wording.strength(log_odds).capitalize(), self.name(winner))

    def standing(self, explanation: Explanation, naive: Explanation) -> str:
        """Return a sentence on the leader's probability, and on what naive Bayes would claim."""
        if not explanation.weighed.any():
            return "The text has no token that the model can weigh."
        if len(explanation.classes) == 1:
            return "There is no other candidate to weigh it against."
        winner, log_odds = _leader(explanation)
        rejected = not explanation.verdict.probability
        sentence = self.say(
            "If it had to be one of the {} candidates, {} would have a probability of {}."
            if rejected or explanation.verdict.mixed
            else "Among {} candidates, {} has a probability of {}.",
            len(explanation.classes),
            self.name(winner),
            wording.chance(log_odds),
        )
        naive_winner, naive_log_odds = _leader(naive)
        if explanation.correction == naive.correction:
            return sentence + " That takes every token as independent, which overstates the case."
        if naive_winner != winner:
            claim = self.name(naive_winner), wording.chance(naive_log_odds)
            return sentence + self.say(" Naive Bayes would choose {}, at {}.", *claim)
        if (chance := wording.chance(naive_log_odds)) != wording.chance(log_odds):
            return sentence + self.say(" Naive Bayes would say {}.", chance)
        return sentence

    def contest(
        self,
        label: Any,
        against: Any,
        log_odds: float,
        naive_log_odds: float,
        prior_log_odds: float,
    ) -> str:
        """Return a sentence on the odds between two classes."""
        decibans, naive = wording.decibans(log_odds), wording.decibans(naive_log_odds)
        sentence = self.say(
            "The odds of {} against {} are {}, or {} decibans{}.",
            self.name(label),
            self.name(against),
            wording.odds(log_odds),
            decibans,
            "" if naive == decibans else f" (naive Bayes: {naive})",
        )
        if abs(prior_log_odds) > 0.002:
            sentence += self.say(" The prior gives {} of that.", wording.decibans(prior_log_odds))
        return sentence

    def shares(self, shares: Mapping[Any, float]) -> str:
        """Return the leading classes of a segmentation, with their shares of it."""
        if len(shares) < 2:
            return self.say("All {}", self.name(*shares)) if shares else "No text"
        parts = [
            self.say("{} {}", f"{share:.0%}" if share >= 0.005 else "<1%", self.name(label))
            for label, share in islice(shares.items(), NAMED_SHARES)
        ]
        unnamed = len(shares) - len(parts)
        return self.say(", ").join(parts) + (f" and {unnamed} more" if unnamed else "")

    def caution(self, explanation: Explanation) -> str:
        """Return a warning if the text is of several languages or unlike its class, or nothing."""
        if mixture := self._mixture(explanation):
            return mixture
        verdict = explanation.verdict
        if verdict.typicality >= _ATYPICAL or not (
            verdict.probability and explanation.weighed.any()
        ):
            return ""
        return self.say(
            "Under {} of the texts of {} fit it this badly, so this one may be of no candidate.",
            f"{_ATYPICAL:.0%}",
            self.name(verdict.label),
        )

    def _mixture(self, explanation: Explanation) -> str:
        if not explanation.model.of_languages:
            return ""
        shares = explanation.model.segment(explanation.text).shares
        if max(shares.values(), default=1) < _ONE_LANGUAGE:
            found = self.shares(shares)
        elif explanation.verdict.mixed:
            found = f"only {explanation.verdict.share:.0%} of its words go with the answer"
        else:
            return ""
        return self.say("The text is not all in one language: {}. Segment it to see where.", found)


def _leader(explanation: Explanation) -> tuple[Any, float]:
    log_odds = log_odds_against_rest(explanation.log_scores)
    return explanation.classes.item(log_odds.argmax()), float(log_odds.max())


def correction_title(correction: Correction) -> str:
    """Return a correction's name as a table shows it."""
    return {"naive": "Naive", "model": "Model's own"}.get(correction.name, correction.name)


def visible(token: str) -> str:
    """Spell a token on one short line, with any space at its ends showing.

    >>> visible(" la ")
    '␣la␣'
    """
    short = token if len(token) <= _LONGEST_TOKEN else token[: _LONGEST_TOKEN - 1] + "…"
    marked = ("␣" if c == " " and i in (0, len(short) - 1) else c for i, c in enumerate(short))
    return printable("".join(marked))


class Strong(NamedTuple):
    """A token, how often it was weighed, and the sum of those occurrences' shares in nats."""

    token: str
    times: int
    share: float


class WeighedTokens:
    """The distinct tokens that an explanation weighed."""

    def __init__(self, explanation: Explanation) -> None:
        places: dict[str, int] = {}
        self._rows = np.flatnonzero(explanation.weighed)
        spelled = map(explanation.tokens.__getitem__, self._rows.tolist())
        self._ids = np.array([places.setdefault(s, len(places)) for s in spelled], dtype=np.intp)
        self._spellings = list(places)
        # One occurrence may be both a word and a character n-gram.
        tables = explanation.table[self._rows]
        counts = [
            np.bincount(self._ids[tables == t], None, len(places)) for t in set(tables.tolist())
        ]
        self._times = np.max(counts, axis=0, initial=0)

    def strongest(self, shares: Floats, n: int) -> tuple[list[Strong], list[Strong]]:
        """Return the `n` tokens whose shares add up to the most for, and the most against."""
        totals = np.bincount(self._ids, shares[self._rows])

        def side(sizes: Floats) -> list[Strong]:
            least = np.partition(sizes, -n)[-n] if len(sizes) > n else 0
            ids = np.flatnonzero((sizes >= least) & (sizes > 1e-9))
            return [
                Strong(visible(self._spellings[i]), int(self._times[i]), float(sizes[i]))
                for i in ids[np.argsort(-sizes[ids], kind="stable")[:n]]
            ]

        signed = np.asarray(totals, np.float64)
        return side(signed), side(-signed)
