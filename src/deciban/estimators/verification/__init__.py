"""The parts of :class:`deciban.Verifier`: profiles, comparison, calibration and results."""
