"""Several labels a text, each with odds of its own."""
