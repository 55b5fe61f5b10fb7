"""The parts of the bundled model's recipe that need no data."""

import numpy as np
import pytest
from scipy import sparse

pytest.importorskip("wordfreq")

from corpora.languages import develop, held_out, loans
from corpora.languages.sources import Document
from deciban.training import LANGUAGE_TOKENIZER, Counts, Vocabulary, train_lexicon


def documents(*sources):
    return [Document(source, "xx", [f"{source} {n}" for n in range(100)]) for source in sources]


def sizes(part):
    return {document.source: len(document.lines) for document in part}


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        (("hplt", "tatoeba", "udhr", "xed"), {"hplt": 10, "tatoeba": 100, "udhr": 100}),
        (("gatitos", "tatoeba", "udhr"), {"tatoeba": 10, "udhr": 100}),
        (("gatitos", "udhr"), {}),
    ],
)
def test_each_line_is_for_training_fitting_or_measuring_alone(sources, expected):
    given = documents(*sources)
    training, held = held_out.split(given)
    assert sizes(held) == expected
    parts = [training, *held_out.halves(held)]
    lines = [line for part in parts for document in part for line in document.lines]
    assert sorted(lines) == sorted(line for document in given for line in document.lines)


def test_a_loan_is_capped_lowers_nothing_and_is_not_lent_on():
    frequencies = sparse.csc_array([[0.8, 0, 0], [0.1, 0, 0], [0.09, 0.5, 0], [0.01, 0, 0]])
    given = [loans.Loan("a", 0.5, ["b"], most=0.2, least=0.01), loans.Loan("b", 0.1, ["c"])]
    expected = [[0.8, 0.2, 0], [0.1, 0.05, 0], [0.09, 0.5, 0.05], [0.01, 0, 0]]
    assert np.allclose(loans.add_loans(frequencies, ["a", "b", "c"], given).toarray(), expected)


def test_fitting_finds_the_lender_and_its_share():
    vocabulary = Vocabulary(LANGUAGE_TOKENIZER)
    vocabulary.encode(["own lent unused"])
    rare = loans.COMMONEST_LENT
    held = [Document("hplt", "small", ["own own own own lent"])]
    (loan,) = loans.fit_loans(
        sparse.csc_array(np.eye(3) * rare),
        dict.fromkeys(["small", "near", "far"], "Latn"),
        np.array([1e4, 1e7, 1e7]),
        held,
        vocabulary,
        lambda column, ids: np.zeros(len(ids)),
    )
    assert (loan.lender, loan.borrowers) == ("near", ["small"])
    assert loan.share == pytest.approx(1 / 4)  # One lent word to four of its own.
    assert loan.most == pytest.approx(rare / 4)


def test_short_cases_are_distinct_and_long_enough():
    held = [Document("ud", "en", ["Green hills, green sea."]), Document("ud", "zh", ["山水山 ok"])]
    cases = develop.draw_cases(held, {"en": "Latn", "zh": "Hans"})
    assert sorted(cases["formal", "words"]["en"]) == ["green", "hills"]
    assert sorted(cases["formal", "words"]["zh"]) == ["山", "水"]
    assert cases["formal", "pairs"] == {"en": ["green hills"], "zh": ["山水"]}


def test_accuracy_is_a_mean_over_languages():
    model = train_lexicon(Counts(LANGUAGE_TOKENIZER).update(["house", "casa"], ["en", "it"]))
    figures = develop.measure(model, {"en": ["house"] * 3 + ["casa"], "it": ["casa"]})
    assert figures.accuracy == (3 / 4 + 1) / 2
    assert figures.calibration_error == pytest.approx(1 / 8, abs=0.01)  # It is sure every time.
