"""The table of word or character n-grams, whose rows are exact or quantised."""
