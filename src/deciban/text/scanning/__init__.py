"""The kernels that turn a text's bytes into normalised words or characters."""
