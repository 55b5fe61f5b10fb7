"""From a table's tally to a verdict: the discount, the decision and the posterior."""
