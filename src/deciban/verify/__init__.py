"""Authorship verification: a likelihood ratio for the same author, against a background."""
