"""Tables that are learned from more than the labels: word vectors, and unlabelled text."""
