"""Naive-Bayes text classification whose odds can be believed."""
