"""The compiled steps of scoring: the posterior, and the fused paths from text to verdict."""
