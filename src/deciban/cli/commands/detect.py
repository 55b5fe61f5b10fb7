"""``deciban detect``: ``classify``, with the bundled language model by default."""

import argparse

from deciban.cli.commands import classify
from deciban.cli.commands.classify import run

__all__ = ["add_arguments", "run"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    classify.add_arguments(parser, model_required=False)
