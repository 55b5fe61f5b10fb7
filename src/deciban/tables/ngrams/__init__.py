"""The exact table, of word or character n-grams."""
