"""Build the bundled language model. The same data always gives the same file.

    python -m corpora.languages DATA models/languages.deciban

models/README.md says what DATA must hold. The model is trained twice: without the held-out text,
to fit its calibration on that text, and then with it.
"""

import argparse
import dataclasses
import math
from pathlib import Path

from langcodes import Language

from corpora.languages import held_out
from corpora.languages.prior import default_prior, usage
from corpora.languages.sources import Sample, depths, read_documents, read_scripts
from corpora.languages.tables import SETTINGS, build_lexicon
from deciban.model import Model
from deciban.training import LANGUAGE_TOKENIZER, Vocabulary

# One word seldom gives a language that was ruled out this lead over every candidate.
OUTSIDER_LEAD = math.log(10_000)


def build(data: Path) -> Model:
    """Train and calibrate the model."""
    scripts, vocabulary = read_scripts(data), Vocabulary(LANGUAGE_TOKENIZER)
    tags = list(scripts)
    everything, training = [], []
    kept_back: dict[str, list[str]] = {tag: [] for tag in tags}
    for tag in tags:
        documents = list(read_documents(data, tag))
        for document, count in zip(documents, held_out.line_counts(documents), strict=True):
            everything.append(Sample.of(document, vocabulary))
            kept_back[tag] += document.lines[:count]
            if rest := document.lines[count:]:
                part = dataclasses.replace(document, lines=rest)
                training.append(Sample.of(part, vocabulary) if count else everything[-1])

    written = usage(tags, depths(everything, tags))
    # Pruning favours the widely written languages, but less than the prior does.
    weights = written**0.5 / (written**0.5).mean()
    about = {
        "name": "languages",
        "licence": "CC-BY-SA-4.0",
        "credit": "Trained on open corpora and word lists, credited in models/README.md",
        "names": {tag: Language.get(tag).display_name() for tag in tags},
        "lexicon_settings": dataclasses.asdict(SETTINGS),
    }
    trial = Model(
        tags,
        [build_lexicon(training, scripts, vocabulary, weights)],
        prior_weights=written,
        of_languages=True,
        outsider_lead=OUTSIDER_LEAD,
        about=about,
    )
    calibrated = held_out.calibrate(trial, kept_back)
    lexicon = build_lexicon(everything, scripts, vocabulary, weights)
    prior = default_prior(tags, written)
    return dataclasses.replace(calibrated, tables=[lexicon], prior_weights=prior)


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder that holds coverage.tsv and train/")
    parser.add_argument("output", type=Path, help="the model file to write")
    args = parser.parse_args()
    model = build(args.data)
    model.save(args.output)
    print(f"{args.output}: {model}, {args.output.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
