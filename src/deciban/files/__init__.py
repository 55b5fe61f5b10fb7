"""Users' files: texts and tables in, and the same rows with their answers out."""
