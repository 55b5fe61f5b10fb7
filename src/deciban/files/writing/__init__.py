"""From answered rows to a file of any format."""
