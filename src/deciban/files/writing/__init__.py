"""From answered rows to a file of any format, without replacing what must be kept."""
