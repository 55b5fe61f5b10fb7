import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import deciban
from deciban.cli import main

WORDS = {"007": "cash prize win free the of now", "NA": "lunch noon late tea the of now"}
RNG = random.Random(0)
LABELS = [label for label in WORDS for _ in range(30)]
TEXTS = [" ".join(RNG.choices(WORDS[label].split(), k=12)) for label in LABELS]
GROUPS = [str(row // 5) for row in range(len(TEXTS))]


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = map(";".join, zip(TEXTS, LABELS, GROUPS, strict=True))
    Path("data.csv").write_text("\n".join(["Text;Label;Group", *rows]))


def trained(*flags, data="data.csv"):
    assert main(["train", data, "-o", "m.deciban", *flags]) == 0
    return deciban.load("m.deciban")


def test_the_command_trains_the_estimators_model(capsys):
    expected = deciban.TextClassifier().fit(TEXTS, LABELS, groups=GROUPS)
    model = trained()
    assert model.classes.tolist() == ["007", "NA"]
    np.testing.assert_allclose(model.predict_proba(TEXTS), expected.predict_proba(TEXTS))
    assert "60 texts in 2 classes (007 30, NA 30)" in capsys.readouterr().err


def test_a_folder_gives_textbook_naive_bayes_on_request():
    for row, (text, label) in enumerate(zip(TEXTS, LABELS, strict=True)):
        Path("mail", label).mkdir(parents=True, exist_ok=True)
        Path("mail", label, f"{row}.txt").write_text(text)
    Path("mail/NA/.DS_Store").write_bytes(b"\0\xff cash")
    expected = make_pipeline(CountVectorizer(), MultinomialNB()).fit(TEXTS, LABELS)
    probe = ["the cash of tea", "now"]
    found = trained("--textbook", data="mail").predict_proba(probe)
    np.testing.assert_allclose(found, expected.predict_proba(probe), atol=1e-6)


def test_the_sample_size_reaches_the_estimator():
    expected = deciban.TextClassifier(sample_size=1000).fit(TEXTS, LABELS, groups=GROUPS)
    found = trained("--sample-size", "1000").predict_proba(TEXTS)
    np.testing.assert_allclose(found, expected.predict_proba(TEXTS))
    assert not np.allclose(found, trained().predict_proba(TEXTS))


def test_options_reach_the_model():
    model = trained("--chars", "2-3", "--prior", "NA=3", "--reject", "0.05")
    (table,) = model.tables
    assert (table.tokenizer.unit, table.tokenizer.ngram_range) == ("char", (2, 3))
    assert model.prior.tolist() == [0.25, 0.75]
    assert model.rejection == 0.05
    assert model.classify("Zwölf Boxkämpfer jagen Viktor quer über den Sylter Deich").label == "und"


@pytest.mark.parametrize(
    ("content", "output", "message"),
    [
        ("text,label\na,x\nb,x\n", "m.deciban", "every text has the label 'x'"),
        ("text,label\na,x\n,y\n", "m.deciban", "every text of the class 'y' is empty"),
        ("text,label\na,x\nb,\n", "m.deciban", "line 3: the label is missing"),
        ("text,label\n" + "".join(f"a,{n}\n" for n in range(2000)), "m.deciban", "id column"),
        ("text,label\na,x\nb,y\n", "bad.csv", "both an input and the output"),
        ("text,label\na,x\nb,y\n", "no/m.deciban", "does not exist"),
    ],
    ids=range(6),
)
def test_nothing_is_written_from_bad_input(capsys, content, output, message):
    Path("bad.csv").write_text(content)
    assert main(["train", "bad.csv", "-o", output]) == 1
    assert message in capsys.readouterr().err
    assert (Path("bad.csv").read_text(), Path("m.deciban").exists()) == (content, False)


def test_training_does_without_scikit_learn():
    code = (
        "import sys; from deciban.cli import main; "
        "print(main(['train', 'data.csv', '-o', 'm.deciban']), 'sklearn' in sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert run.stdout.split() == ["0", "False"]
