"""Attribute the disputed Federalist papers, and check the odds by leaving out each known paper.

    python benchmarks/federalist.py DATA

DATA/classes/federalist/{train,test,disputed}.jsonl.xz hold records with "text", "label" and a
"group" such as "federalist-49". The first two are the undisputed papers.
"""

import argparse
from pathlib import Path

import numpy as np
from reading import read_records
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from deciban import TextClassifier


def read(folder, *names):
    papers = []
    for name in names:
        records = read_records(folder / f"{name}.jsonl.xz")
        papers += [(int(r["group"].split("-")[1]), r["text"], r["label"]) for r in records]
    numbers, texts, labels = zip(*sorted(papers), strict=True)
    return numbers, list(texts), np.array(labels)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data / "classes" / "federalist"
    _, texts, authors = read(folder, "train", "test")
    numbers, disputed, _ = read(folder, "disputed")
    methods = {
        "TextClassifier()": TextClassifier(),
        'TextClassifier(prior="uniform")': TextClassifier(prior="uniform"),
        "MultinomialNB": make_pipeline(CountVectorizer(), MultinomialNB()),
    }

    print(f"| P(Madison) | {' | '.join(map(str, numbers))} | given to him |")
    print("|---" * (len(numbers) + 2) + "|")
    for name, method in methods.items():
        madison = method.fit(texts, authors).predict_proba(disputed)[:, -1]
        given = (method.predict(disputed) == "Madison").sum()
        print(f"| {name} | {' | '.join(f'{p:.3f}' for p in madison)} | {given} |", flush=True)

    truth = np.unique(authors, return_inverse=True)[1]
    for name, method in list(methods.items())[1:]:
        log_p = cross_val_predict(
            method, texts, authors, cv=LeaveOneOut(), method="predict_log_proba"
        )
        is_right, claims = log_p.argmax(axis=1) == truth, np.exp(log_p.max(axis=1))
        print(f"\n{name}, with each of {len(texts)} papers left out in turn")
        print(f"log loss {-log_p[np.arange(len(truth)), truth].mean():.3f}")
        print(
            f"mean claim {claims.mean():.3f}, highest wrong {claims[~is_right].max(initial=0):.3f}"
        )
        subsets = {author: authors == author for author in np.unique(authors)}
        for subset, rows in (subsets | {"all": claims > 0, "p >= 0.9": claims >= 0.9}).items():
            print(f"{subset}: {is_right[rows].sum()} right of {rows.sum()}")


if __name__ == "__main__":
    main()
