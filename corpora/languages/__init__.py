"""The recipe for the bundled language model."""
