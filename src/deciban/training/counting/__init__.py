"""From texts to counts of tokens by class."""
