"""The compiled inner loops of scoring."""
