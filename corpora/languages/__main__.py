"""Build the bundled language model. The same data always gives the same file.

    python -m corpora.languages DATA models/languages.deciban

models/README.md says what DATA must hold. The model is trained twice: without the held-out text,
to fit loans and calibration on half of that text, and then with it. `corpora.languages.develop`
measures the first, the trial model, on the other half.
"""

import argparse
import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from corpora.languages import held_out
from corpora.languages.estimates import SETTINGS
from corpora.languages.prepare import Prepared, prepare
from deciban.model import Lexicon, Model
from deciban.training.lexicon import compile_lexicon

# One word seldom gives a language that was ruled out this lead over every candidate.
OUTSIDER_LEAD = math.log(10_000)
# Among so many Latin spellers, the sloppiest likes almost any mashing. So they share one bar for
# noise, in nats a word and a letter. It is raised for those that expect most unknown words.
LATIN_NOISE_BAR = 6.1, -1.6
# Other scripts keep their own bars, moved by so many nats. A Han speller expects unseen characters.
NOISE_SHIFTS, USUAL_NOISE_SHIFT = {"Cyrl": -2.0, "Hans": 1.5, "Hant": 1.5, "Jpan": 1.5}, -4.0


def build(prepared: Prepared) -> tuple[Model, Model]:
    """Return the calibrated model, and the trial model that lacks the held-out text.

    A lexicon is one panel wide, so this takes the columns of the first that are their own label.
    """
    panel = prepared.panels[0]
    chosen = [place for place, column in enumerate(panel.columns) if column.label == column.tag]
    columns = [panel.columns[place] for place in chosen]
    scripts = [column.script for column in columns]
    trial_lexicon, lexicon = (
        _with_noise_bars(compile_lexicon(lists[chosen], SETTINGS, panel.budget), scripts)
        for lists in (panel.trial, panel.final)
    )
    about = {
        "name": "languages",
        "licence": "CC-BY-SA-4.0",
        "credit": "Trained on open corpora and word lists, credited in models/README.md",
        "names": {column.label: column.name for column in columns},
        "lexicon_settings": dataclasses.asdict(SETTINGS),
    }
    trial = Model(
        [column.label for column in columns],
        [trial_lexicon],
        prior_weights=np.array([column.prior for column in columns]),
        of_languages=True,
        about=about,
    )
    trial = held_out.calibrate(trial, [each for each in prepared.fitting if each.is_running_text])
    return dataclasses.replace(trial, tables=[lexicon]), trial


def _with_noise_bars(lexicon: Lexicon, scripts: Sequence[str]) -> Lexicon:
    is_latin = np.equal(scripts, "Latn")
    shifts = [NOISE_SHIFTS.get(script, USUAL_NOISE_SHIFT) for script in scripts]
    (panel,) = lexicon.panels
    excess = np.maximum(panel.word_bias - np.median(panel.word_bias[is_latin]), 0)
    panel = dataclasses.replace(
        panel,
        noise_bias=np.where(is_latin, LATIN_NOISE_BAR[0] + excess, panel.noise_bias + shifts),
        noise_rate=np.where(is_latin, LATIN_NOISE_BAR[1], panel.noise_rate),
    )
    return dataclasses.replace(lexicon, panels=(panel,))


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder that holds coverage.tsv and train/")
    parser.add_argument("output", type=Path, help="the model file to write")
    parser.add_argument("--trial", type=Path, help="a file to write the trial model to")
    parser.add_argument("--cache", type=Path, help="a folder in which to keep the sources' counts")
    args = parser.parse_args()
    model, trial = build(prepare(args.data, args.cache))
    if args.trial:
        trial.save(args.trial)
    model.save(args.output)
    print(f"{args.output}: {model}, {args.output.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
