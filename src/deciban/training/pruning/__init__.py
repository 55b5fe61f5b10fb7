"""Making a table small: choosing its most useful tokens, and rounding their rows to bytes."""
