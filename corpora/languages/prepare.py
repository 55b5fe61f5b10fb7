"""Prepare all that the bundled model is trained and calibrated on."""

from dataclasses import dataclass, replace
from pathlib import Path

from scipy import sparse

from corpora.languages import panels
from corpora.languages.columns import Column, describe
from corpora.languages.counting import Counted, count
from corpora.languages.estimates import estimate, fitted_loans
from corpora.languages.loans import add_loans, listed_loans, thinned
from corpora.languages.panels import Panel
from corpora.languages.sources import Document
from corpora.languages.splitting import halves


@dataclass(frozen=True)
class Prepared:
    """Word lists by panel, and the text that the trial lists lack, in two halves.

    The loans were fitted on `fitting`. Nothing was fitted on `measuring`.
    """

    panels: list[Panel]
    fitting: list[Document]
    measuring: list[Document]

    @property
    def columns(self) -> list[Column]:
        """Every column, panel after panel."""
        return [column for panel in self.panels for column in panel.columns]


def prepare(data: Path, cache: Path | None = None) -> Prepared:
    """Read a data folder. The same data always gives the same result."""
    return prepare_counted(count(data, cache))


def prepare_counted(counted: Counted) -> Prepared:
    """Mix the samples, make the loans, and divide the columns into panels."""
    columns = describe(counted.listings, counted.everything, counted.training)
    tags = [column.tag for column in columns]
    fitting, measuring = halves(counted.held_out)
    trial = estimate(columns, counted.training, counted.vocabulary)
    final = estimate(columns, counted.everything, counted.vocabulary)
    arrangement = panels.arrange(columns, panels.likeness(final.frequencies))
    loans = [*listed_loans(tags), *fitted_loans(columns, trial, fitting)]
    loans = list(thinned(loans, {tags[each] for panel in arrangement[1:] for each in panel}))
    handicaps = sparse.diags_array([column.handicap for column in columns], format="csc")
    trial, final = (
        replace(lists, frequencies=add_loans(lists.frequencies, tags, loans) @ handicaps)
        for lists in (trial, final)
    )
    return Prepared(panels.divide(columns, arrangement, trial, final), fitting, measuring)
