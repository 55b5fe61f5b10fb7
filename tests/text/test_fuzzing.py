"""A few of the seeds that benchmarks/limits.py runs in full."""

from tests.text import text_fuzzing


def test_a_text_gives_the_same_tokens_however_it_arrives():
    for seed in range(800):
        text_fuzzing.run(seed)
