"""From counts to tables of log probabilities."""
