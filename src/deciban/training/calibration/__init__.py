"""Discounts, stopping boundaries and typicality, fitted to out-of-fold scores."""
