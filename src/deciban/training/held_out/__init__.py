"""A sample of the texts in folds, and the counts without each fold."""
