"""Discounts, stopping boundaries and typicality, fitted to held-out text. See `calibrator`."""
