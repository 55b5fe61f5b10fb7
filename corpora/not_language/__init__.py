"""Samples of what is not language, and the weights that tell it from prose."""
