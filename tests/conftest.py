from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=80)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def pages():
    """A page of English and one of Spanish, by tag."""
    folder = Path(__file__).parent.parent / "corpora" / "samples"
    return {tag: (folder / f"{tag}.txt").read_text(encoding="utf-8") for tag in ("en", "es")}


@pytest.fixture(scope="session")
def sentences(pages):
    """The sentences of `pages`, and the tag of each."""
    pairs = [(text.strip(), tag) for tag, page in pages.items() for text in page.split(".")[:-1]]
    return [text for text, _ in pairs], [tag for _, tag in pairs]
