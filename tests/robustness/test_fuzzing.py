"""A few of the seeds that benchmarks/limits.py runs in full."""

from collections import Counter

from . import file_fuzzing


def test_a_damaged_file_is_refused_or_works(tmp_path):
    outcomes = Counter(map(file_fuzzing.Fuzzer(tmp_path).run, range(600)))
    assert outcomes["valid"] > 50
    assert outcomes["invalid"] > 300
