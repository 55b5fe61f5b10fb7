"""Time plain naive Bayes beside CountVectorizer + MultinomialNB, on one thread.

    python benchmarks/naive_bayes.py DATA

DATA is the folder that holds ``classes/20news`` and ``classes/c50``.
"""

import argparse
from pathlib import Path

from reading import read_records
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from tables import print_header, print_row
from timing import race, timed

import deciban
from deciban.training import Counts, compile_model

FEATURES = {
    "words": (deciban.Tokenizer(), {"token_pattern": r"[^\W_]+"}),
    "characters 3-5": (
        deciban.Tokenizer("char", (3, 5), keep_punctuation=True),
        {"analyzer": "char", "ngram_range": (3, 5)},
    ),
}


def read(path: Path) -> tuple[list[str], list[str]]:
    """Return texts and labels. White space is made single spaces, so both sides count alike."""
    records = read_records(path)
    return [" ".join(each["text"].split()) for each in records], [each["label"] for each in records]


def compare(folder: Path, features: str) -> None:
    (texts, labels), (tests, _) = (read(folder / f"{part}.jsonl.xz") for part in ("train", "test"))
    tokenizer, options = FEATURES[features]

    def train(count: int | None = None) -> deciban.Model:
        return compile_model(Counts(tokenizer).update(texts[:count], labels[:count]))

    train(10).predict(tests[:10])  # loads the kernels
    pipeline = make_pipeline(CountVectorizer(**options), MultinomialNB())
    model, our_fit = timed(train)
    _, their_fit = timed(lambda: pipeline.fit(texts, labels))
    ours, our_predict = timed(lambda: model.predict(tests))
    theirs, their_predict = timed(lambda: pipeline.predict(tests))
    print_row(
        f"{folder.name}, {features}",
        f"{our_fit:.2f} / {their_fit:.2f}",
        f"{their_fit / our_fit:.1f}x",
        f"{our_predict:.2f} / {their_predict:.2f}",
        f"{their_predict / our_predict:.1f}x",
        f"{(ours == theirs).mean():.2%}",
    )


def explain_time(folder: Path) -> None:
    texts, labels = read(folder / "train.jsonl.xz")
    text = " ".join(" ".join(read(folder / "test.jsonl.xz")[0][:100]).split()[:10_000])
    models = {
        f"{folder.name}, words": compile_model(Counts().update(texts, labels)),
        "languages": deciban.load("languages"),
    }
    seconds = race({name: lambda m=m: m.explain(text).to_columns() for name, m in models.items()})
    for name, each in seconds.items():
        print(f"explain, 10,000 words, every column, {name}: {1000 * each:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data / "classes"
    print_header("", "Fit, s (deciban / peer)", "Ratio", "Predict, s", "Ratio", "Same label")
    for name in ("20news", "c50"):
        for features in FEATURES:
            compare(folder / name, features)
    print()
    explain_time(folder / "c50")


if __name__ == "__main__":
    main()
