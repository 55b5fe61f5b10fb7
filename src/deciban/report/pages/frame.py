"""The frame that every report shares: one file, with no outside requests."""

import base64
import hashlib
import json
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from inspect import getmembers, isfunction
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from deciban.escaping import defused, printable, prose
from deciban.report import wording

_SCRIPTS = ("wording.js", "charts.js", "highlight.js", "explanation.js", "page.js")


def render(template: str, **context: Any) -> str:
    """Fill in a file of ``templates/``. Every value is escaped unless it is `Markup`.

    A template that extends ``page.html`` needs a `title`. The filters are ``name``, which isolates
    a user's label from the text around it, ``prose``, and the functions of `wording`.
    """
    return _environment().get_template(template).render(context)


def macros(template: str) -> Any:
    """Return an object whose methods are the macros of a file of ``templates/``."""
    return _environment().get_template(template).module


def name(label: object) -> Markup:
    """Mark up a label so that a right-to-left one cannot reorder its neighbours."""
    return Markup("<bdi>{}</bdi>").format(printable(label))


def framed(page: str, height: int) -> str:
    """Wrap a page for a notebook, so that neither one's styles or scripts reach the other."""
    frame = Markup(
        '<iframe sandbox="allow-scripts" title="deciban report" srcdoc="{}" '
        'style="width:100%;height:{}px;border:0;resize:vertical"></iframe>'
    )
    return str(frame.format(page, height))


def _asset(file: str) -> str:
    return (files(__package__) / "templates" / file).read_text(encoding="utf-8")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: defused(value) if type(value) is str else value,
    )
    spelling = f"const SPELLING = {json.dumps(wording.SPELLING)};"
    script = "\n".join(['"use strict";', spelling, *map(_asset, _SCRIPTS)])
    environment.globals.update(
        version=version("deciban"),
        style=Markup(_asset("page.css")),
        script=Markup(script),
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
    )
    environment.filters.update(getmembers(wording, isfunction), name=name, prose=prose)
    return environment
