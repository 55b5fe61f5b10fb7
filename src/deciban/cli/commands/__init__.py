"""One module for each subcommand. What several of them share is in `cli`."""
