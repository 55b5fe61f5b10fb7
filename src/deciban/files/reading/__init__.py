"""From a file of any format to batches of rows."""
