"""What has been fitted on top of some counts, and how it goes on when its texts are gone."""

from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np

from deciban.arrays import Flags, Floats
from deciban.model import Model, NgramTable, Typicality
from deciban.training.calibration.calibrator import Calibration
from deciban.training.calibration.discounts import MEMORY, Earlier
from deciban.training.calibration.scores import Scores
from deciban.training.finishing import final_table
from deciban.training.held_out.sample import Sample
from deciban.training.recipes import CorpusCounts
from deciban.training.weights.carrying import carried, mean_factors
from deciban.training.weights.fitting import Weights


@dataclass(frozen=True, eq=False)
class Tuning:
    """The weights of each table, and the calibration of them all."""

    weights: tuple[Weights | None, ...]
    calibration: Calibration
    #: How many groups the discounts rest on, and the classes that were judged within one group.
    n_groups: int = 0
    split_classes: frozenset[Any] = frozenset()
    #: The out-of-fold scores of the passages that were calibrated on.
    scores: Scores | None = None
    #: How much of what fits a table's budget is kept.
    share: float = 1.0
    #: The tables of word vectors and unlabelled text, which follow the counted ones.
    added: tuple[NgramTable, ...] = ()

    @property
    def earlier(self) -> Earlier | None:
        """The discounts for a later fit to go on from, if they rest on any text."""
        own = self.calibration
        return Earlier(own.discounts, self.n_groups, own.label_noise) if self.n_groups else None

    def moved_towards(self, new: Calibration, sample: Sample, counts: CorpusCounts) -> Calibration:
        """Average the boundaries and typicality with those of a sample of later texts."""
        if not self.n_groups:
            return new
        old, n_groups = self.calibration, sample.n_groups
        step = n_groups / (n_groups + min(self.n_groups, MEMORY))
        typicality = new.typicality or old.typicality
        if old.typicality and new.typicality:
            texts_per_passage = len(np.unique(sample.rows)) / len(sample.rows)
            own = np.bincount(sample.labels, sample.weights, sample.n_classes) * texts_per_passage
            steps = np.divide(own, counts.n_texts, np.zeros(len(own)), where=own > 0)
            steps = np.where(own > 0, steps.clip(step, 1), 0)
            before, after = (np.array(astuple(each)) for each in (old.typicality, new.typicality))
            typicality = Typicality(*((1 - steps) * before + steps * after))
        boundaries = old.boundaries + step * (new.boundaries - old.boundaries)
        none = new.none or old.none
        if old.none and new.none:
            none = old.none.moved_towards(new.none, step)
        return new._replace(boundaries=boundaries, typicality=typicality, none=none)

    def suits(self, counts: CorpusCounts) -> bool:
        """Whether the weighed tokens still have their ids, which pruning a vocabulary changes."""
        return all(
            weights is None or weights.suits(own.vocabulary)
            for weights, own in zip(self.weights, counts.tables, strict=True)
        )

    def model(self, counts: CorpusCounts) -> Model:
        """Compile the counts that were tuned for, or the same with a little more text."""
        each = zip(counts.recipes, counts.tables, self.weights, strict=True)
        tables = [final_table(*own, counts.unit, self.share) for own in each] + [*self.added]
        return self.calibration.onto(Model(counts.labels, tables, None, counts.n_texts))


@dataclass(frozen=True, eq=False)
class Inheritance:
    """A tuning whose texts are gone, and what it takes to carry it over to larger counts."""

    tuning: Tuning
    labels: list[Any]
    n_texts: Floats
    means: tuple[Floats | None, ...]

    @classmethod
    def of(cls, tuning: Tuning, counts: CorpusCounts) -> "Inheritance":
        """Note the counts that a tuning suits."""
        everyone = np.ones(len(counts.labels), bool)
        means = tuple(
            None if weights is None else mean_factors(weights, recipe, own, counts.unit, everyone)
            for weights, recipe, own in zip(
                tuning.weights, counts.recipes, counts.tables, strict=True
            )
        )
        return cls(tuning, counts.labels.tolist(), counts.n_texts, means)

    def is_backed(self, counts: CorpusCounts) -> Flags:
        """Mark the classes whose new texts can be judged by the earlier ones."""
        counted = {label for label, n in zip(self.labels, self.n_texts, strict=True) if n}
        counted -= self.tuning.split_classes
        return np.array([label in counted for label in counts.labels.tolist()])

    def carried_to(self, counts: CorpusCounts, with_weights: bool) -> Tuning:
        """Return the tuning with room for new tokens and classes."""
        labels, tuning = counts.labels, self.tuning
        columns = np.searchsorted(labels, self.labels)
        tables = zip(tuning.weights, self.means, counts.recipes, counts.tables, strict=True)
        weights = tuple(
            carried(own, means, columns, recipe, table, counts.unit)
            if with_weights and not recipe.tokenizer.conditioned and len(table.vocabulary)
            else None
            for own, means, recipe, table in tables
        )
        typicality = tuning.calibration.typicality
        if typicality is not None:
            earlier = np.array(astuple(typicality))
            values = np.repeat(np.median(earlier, axis=1, keepdims=True), len(labels), axis=1)
            values[:, columns] = earlier
            typicality = Typicality(*values)
        calibration = tuning.calibration._replace(typicality=typicality)
        return replace(tuning, weights=weights, calibration=calibration)
