"""Files of every released format must always open, and give the answers they gave when saved.

Never rewrite one. When the format's version rises, add its files by running
``python -m tests.robustness.test_fixtures``.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import deciban
from deciban.storage.container import FORMAT_VERSION
from deciban.training import Counts, compile_model

from . import samples

FOLDER = Path(__file__).with_name("fixtures")
# Normalising is part of the format, as it decides the keys.
TEXTS = [
    *samples.corpus(3, per_class=1, words=3, seed=1)[0],
    samples.corpus(34, per_class=1, words=3, seed=1)[0][-1],
    "ＴＡＸＩ ho\u00adtel, “Radio!” <b>be\u0301</b> гя λé πuπu",
    "",
]


def _answers(path):
    is_counts = path.stem == "counts"
    model = compile_model(Counts.load(path)) if is_counts else deciban.load(path)
    verdicts = model.classify_many(TEXTS)
    return {
        "labels": verdicts.labels.tolist(),
        "probability": verdicts.probability.tolist(),
        "naive_probability": verdicts.naive_probability.tolist(),
        "typicality": verdicts.typicality.tolist(),
        "boundary": model.stopping_rule(0.02).boundary,
    }


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", samples.MAKERS)
def test_a_saved_file_gives_its_saved_answers(version, name):
    path = FOLDER / f"format-{version}" / f"{name}.deciban"
    expected, found = json.loads(path.with_suffix(".json").read_text()), _answers(path)
    assert found["labels"] == expected.pop("labels")
    for field, values in expected.items():
        np.testing.assert_allclose(found[field], values, rtol=1e-6, err_msg=field)


if __name__ == "__main__":
    folder = FOLDER / f"format-{FORMAT_VERSION}"
    folder.mkdir(parents=True)
    for name, make in samples.MAKERS.items():
        make().save(path := folder / f"{name}.deciban")
        path.with_suffix(".json").write_text(json.dumps(_answers(path), indent=1) + "\n")
