"""Cutting a text into spans of one class each."""
