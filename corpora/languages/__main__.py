"""Build the bundled language model. The same data always gives the same file.

    python -m corpora.languages DATA models/languages.deciban

models/README.md says what DATA must hold. The model is trained twice: without the held-out text,
to fit loans and calibration on half of that text, and then with it. `corpora.languages.develop`
measures the first, the trial model, on the other half.
"""

import argparse
import dataclasses
import math
from pathlib import Path

from langcodes import Language

from corpora.languages import held_out
from corpora.languages.loans import listed_loans
from corpora.languages.prior import default_prior, usage
from corpora.languages.sources import Sample, depths, read_documents, read_scripts
from corpora.languages.tables import SETTINGS, Estimates
from deciban.model import Model
from deciban.training import LANGUAGE_TOKENIZER, Vocabulary

# One word seldom gives a language that was ruled out this lead over every candidate.
OUTSIDER_LEAD = math.log(10_000)


def build(data: Path) -> tuple[Model, Model]:
    """Return the calibrated model, and the trial model that lacks the held-out text."""
    scripts, vocabulary = read_scripts(data), Vocabulary(LANGUAGE_TOKENIZER)
    tags = list(scripts)
    everything, training, held = [], [], []
    for tag in tags:
        documents = list(read_documents(data, tag))
        samples = {id(document): Sample.of(document, vocabulary) for document in documents}
        rest, kept_back = held_out.split(documents)
        everything += samples.values()
        training += [samples.get(id(each)) or Sample.of(each, vocabulary) for each in rest]
        held += kept_back
    fitting, _ = held_out.halves(held)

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
    estimates = Estimates.of(training, scripts, vocabulary, weights)
    loans = listed_loans(tags) + estimates.fitted_loans(fitting)
    trial = Model(
        tags,
        [estimates.lexicon(loans)],
        prior_weights=written,
        of_languages=True,
        outsider_lead=OUTSIDER_LEAD,
        about=about,
    )
    del estimates
    trial = held_out.calibrate(trial, fitting)
    trial = dataclasses.replace(trial, prior_weights=default_prior(tags, written))
    lexicon = Estimates.of(everything, scripts, vocabulary, weights).lexicon(loans)
    return dataclasses.replace(trial, tables=[lexicon]), trial


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder that holds coverage.tsv and train/")
    parser.add_argument("output", type=Path, help="the model file to write")
    parser.add_argument("--trial", type=Path, help="a file to write the trial model to")
    args = parser.parse_args()
    model, trial = build(args.data)
    if args.trial:
        trial.save(args.trial)
    model.save(args.output)
    print(f"{args.output}: {model}, {args.output.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
