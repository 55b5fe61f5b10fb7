"""Measure `Model.segment` beside lingua's mixed-language detection, and print Markdown tables.

    python benchmarks/segmentation.py DATA [--sections words documents mixed length] [--authors SET]

DATA holds test/codeswitch/<pair>.<corpus>.jsonl.xz and test/flores200/<tag>.txt.xz;
models/README.md says where they come from. Script subtags are ignored. SET is a folder with
train.jsonl.xz and test.jsonl.xz, whose records have a text, a label and a group.
"""

import argparse
import random
import time
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

import lingua
import numpy as np
from language_peers import plain_tag
from languages import read_set
from reading import read_records
from tables import print_table
from timing import timed

import deciban
from deciban.evidence import calibration_error

Spans = list[tuple[int, int, str, float]]
# A text, and stretches of it as start, end and language.
Marked = tuple[str, list[tuple[int, int, str]]]

LINGUA = {plain_tag(each.iso_code_639_1.name.lower()): each for each in lingua.Language.all()}
LINGUA_TAGS = {language: tag for tag, language in LINGUA.items()}
DOCUMENTS, LINGUA_DOCUMENTS, SENTENCES_PER_LANGUAGE = 3000, 300, 3


def ours(model: deciban.Model) -> Callable[[str], Spans]:
    return lambda text: [(a, b, plain_tag(label), p) for a, b, label, p in model.segment(text)]


def lingua_for(tags: Iterable[str]) -> Callable[[str], list]:
    builder = lingua.LanguageDetectorBuilder.from_languages(*(LINGUA[tag] for tag in tags))
    return builder.with_preloaded_language_models().build().detect_multiple_languages_of


def theirs(detect: Callable[[str], list]) -> Callable[[str], Spans]:
    return lambda text: [
        (span.start_index, span.end_index, LINGUA_TAGS[span.language], np.nan)
        for span in detect(text)
    ]


def judge(segment: Callable[[str], Spans], texts: Sequence[Marked]) -> tuple[np.ndarray, ...]:
    """Return whether each marked character is right, and the probability of its span."""
    right, confidence = [], []
    for text, marks in texts:
        labels, probabilities = np.full(len(text), "", object), np.zeros(len(text))
        for start, end, label, probability in segment(text):
            labels[start:end], probabilities[start:end] = label, probability
        right += [labels[start:end] == tag for start, end, tag in marks]
        confidence += [probabilities[start:end] for start, end, _ in marks]
    return np.concatenate(right), np.concatenate(confidence)


def microseconds(calls: Sequence[Callable[[str], object]], texts: Sequence[str]) -> list[float]:
    """Time one call a text, in a Python loop. The tools take turns, and each keeps its best."""
    best = [np.inf] * len(calls)
    for _ in range(7):
        for place, call in enumerate(calls):
            started = time.process_time()
            for text in texts:
                call(text)
            best[place] = min(best[place], (time.process_time() - started) * 1e6 / len(texts))
    return best


def read_switches(path: Path, pair: Sequence[str]) -> list[Marked]:
    """Join each sentence's tokens with spaces, and mark the first character of its words."""
    sentences = []
    for record in read_records(path):
        starts = np.cumsum([0, *(len(token) + 1 for token in record["tokens"])]).tolist()
        labelled = zip(starts, record["labels"], strict=False)
        marks = [(start, start + 1, label) for start, label in labelled if label in pair]
        sentences.append((" ".join(record["tokens"]), marks))
    return sentences


def words(model: deciban.Model, data: Path) -> None:
    rows = []
    for path in sorted((data / "test" / "codeswitch").glob("*.jsonl.xz")):
        pair = path.name.split(".")[0].split("-")
        sentences, given = read_switches(path, pair), model.restrict(pair)
        texts = [text for text, _ in sentences]
        right, confidence = judge(ours(given), sentences)
        accuracy = f"{100 * right.mean():.1f}"
        if set(pair) <= set(LINGUA):
            detect = lingua_for(pair)
            own, peer = microseconds([given.segment, detect], texts)
            accuracy += f" / {100 * judge(theirs(detect), sentences)[0].mean():.1f}"
            speed = f"{own:.1f} / {peer:.0f} ({peer / own:.0f}x)"
        else:
            accuracy += " / -"
            speed = f"{microseconds([given.segment], texts)[0]:.1f} / -"
        unaided = f"{100 * judge(ours(model), sentences)[0].mean():.1f}"
        error = f"{calibration_error(right, confidence):.3f}"
        rows.append(["-".join(pair), str(len(right)), accuracy, speed, error, unaided])
    header = ["Pair", "Words", "Right, %: deciban / lingua", "µs a sentence: deciban / lingua"]
    header += ["Calibration error", "Right with every language a candidate, %"]
    print_table("Words of code-switched sentences, the two languages given", header, rows)


def join_documents(
    by_tag: dict[str, list[str]], count: int, most: int, name: Callable[[str], str] = plain_tag
) -> list[Marked]:
    """Join 1 to `most` sentences from each of two to four languages, in a random order."""
    chance, documents = random.Random(0), []
    for _ in range(count):
        tags = chance.sample(sorted(by_tag), chance.randint(2, 4))
        tags = [tag for tag in tags for _ in range(chance.randint(1, most))]
        text, marks = "", []
        for tag in chance.sample(tags, len(tags)):
            sentence = chance.choice(by_tag[tag])
            marks.append((len(text), len(text) + len(sentence), name(tag)))
            text += sentence + " "
        documents.append((text[:-1], marks))
    return documents


def flores_by_tag(model: deciban.Model, data: Path) -> dict[str, list[str]]:
    flores = read_set(data, "flores200")
    return {tag: flores.among([tag]).texts for tag in sorted({*flores.tags} & {*model.classes})}


def documents(model: deciban.Model, data: Path) -> None:
    by_tag = flores_by_tag(model, data)
    shared = {tag: texts for tag, texts in by_tag.items() if tag in LINGUA}
    rows = []
    for name, segment, sentences, count, step in (
        ("deciban", ours(model), by_tag, DOCUMENTS, 1),
        ("deciban", ours(model), shared, LINGUA_DOCUMENTS, 20),
        ("lingua", theirs(lingua_for(LINGUA)), shared, LINGUA_DOCUMENTS, 20),
    ):
        (short, _), (right, confidence) = (
            judge(segment, join_documents(sentences, count, most))
            for most in (1, SENTENCES_PER_LANGUAGE)
        )
        singles = [text for texts in sentences.values() for text in texts[::step]]
        whole = np.mean([len(segment(text)) == 1 for text in singles])
        error = "-" if name == "lingua" else f"{calibration_error(right, confidence):.3f}"
        figures = [f"{100 * share:.1f}" for share in (short.mean(), right.mean(), whole)]
        rows.append([name, str(len(sentences)), str(count), *figures, error])
    header = ["", "Languages", "Documents", "Characters right, %: one sentence a language"]
    header += [f"1 to {SENTENCES_PER_LANGUAGE} sentences", "Single sentences left whole, %"]
    title = "FLORES sentences in two to four languages, every language a candidate"
    print_table(title, [*header, "Calibration error"], rows)


def mixed(model: deciban.Model, data: Path) -> None:
    by_tag, chance = flores_by_tag(model, data), random.Random(0)
    pairs = [
        [chance.choice(by_tag[tag]) for tag in chance.sample(sorted(by_tag), 2)]
        for _ in range(DOCUMENTS)
    ]
    sets = {
        "One sentence": [text for texts in by_tag.values() for text in texts],
        "Two sentences in two languages": list(map(" ".join, pairs)),
        "The first 30 characters of each": [f"{one[:30]} {other[:30]}" for one, other in pairs],
    }
    rows = []
    for name, texts in sets.items():
        verdicts = model.classify_many(texts)
        is_mixed = np.array([verdict.mixed for verdict in verdicts])
        is_sure = (verdicts.probability >= 0.99) & ~is_mixed
        rows.append([name, *(f"{100 * flags.mean():.1f}" for flags in (is_mixed, is_sure))])
    print_table("`Verdict.mixed` on FLORES", ["", "Mixed, %", "Not mixed and p ≥ 0.99, %"], rows)


def authors(folder: Path) -> None:
    train, test = (read_records(folder / f"{part}.jsonl.xz") for part in ("train", "test"))
    texts, labels, groups = ([row[key] for row in train] for key in ("text", "label", "group"))
    model = deciban.TextClassifier().fit(texts, labels, groups=groups).model_
    by_author = {label: [row["text"] for row in test if row["label"] == label] for label in labels}
    joined = join_documents(by_author, LINGUA_DOCUMENTS, 1, str)
    right, confidence = judge(model.segment, joined)
    parts = [(text[start:end], label) for text, marks in joined for start, end, label in marks]
    is_right = model.predict([text for text, _ in parts]) == [label for _, label in parts]
    told = np.average(is_right, weights=[len(text) for text, _ in parts])
    row = [folder.name, str(len(by_author)), f"{100 * right.mean():.1f}", f"{100 * told:.1f}"]
    header = ["", "Authors", "Characters right, %", "Told where the joins are, %"]
    row.append(f"{calibration_error(right, confidence):.3f}")
    print_table("Texts by two to four authors, joined", [*header, "Calibration error"], [row])


def length(model: deciban.Model, data: Path) -> None:
    joined = join_documents(flores_by_tag(model, data), 10_000, SENTENCES_PER_LANGUAGE)
    pieces = "\n".join(text for text, _ in joined).split(" ")
    rows = []
    for count in (100, 10_000, 1_000_000):
        text = " ".join(pieces[:count])
        seconds = min(timed(model.segment, text)[1] for _ in range(3))
        fresh = model.restrict(model.classes)  # so that its scratch space is counted
        tracemalloc.start()
        fresh.segment(text)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append([f"{count:,}", f"{seconds * 1e3:.2f}", f"{peak / 1e6:.0f}"])
    header = ["Words", "Milliseconds", "Peak MB allocated"]
    print_table("One long text that keeps changing language", header, rows)


def main() -> None:
    sections = {section.__name__: section for section in (words, documents, mixed, length)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder that holds test/")
    parser.add_argument("--sections", nargs="*", choices=sections, default=list(sections))
    parser.add_argument("--model", default="languages", help="a model file to measure instead")
    parser.add_argument("--authors", type=Path, nargs="*", default=[], metavar="SET")
    args = parser.parse_args()

    model = deciban.load(args.model)
    print(", ".join(f"{name} {version(name)}" for name in ("deciban", "lingua-language-detector")))
    for name in args.sections:
        sections[name](model, args.data)
    for folder in args.authors:
        authors(folder)


if __name__ == "__main__":
    main()
