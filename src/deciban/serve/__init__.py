"""A model over HTTP: JSON for programs, and a live page for people. It needs the serve extra."""

from deciban.serve.app import create_app
from deciban.serve.requests import Limits

__all__ = ["Limits", "create_app"]
