"""Quantised rows in a hash table, and the kernels that add them up."""
