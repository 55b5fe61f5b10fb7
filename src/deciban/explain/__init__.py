"""A verdict taken apart into the Bayes factors of its tokens."""
