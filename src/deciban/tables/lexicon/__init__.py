"""The compact table: known words, with a character model to spell out the rest."""
