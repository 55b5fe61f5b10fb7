"""How many texts have had each token, which decides whether its spelling may be saved."""

from typing import Any, Literal

import numpy as np

from deciban._jit import kernel
from deciban.arrays import Bytes, Flags, Int32s, Int64s

#: A token of fewer texts may be one person's secret, such as a password.
MIN_TEXTS = 3

KeepSpellings = bool | Literal["all"]


def check_keep_spellings(keep: Any) -> None:
    """Refuse anything but True, False and "all"."""
    if not (isinstance(keep, bool | np.bool_) or (isinstance(keep, str) and keep == "all")):
        raise ValueError(f"keep_spellings must be True or False, or 'all', got {keep!r}")


class Spread:
    """The number of texts by token id, counted up to `MIN_TEXTS`. Weights play no part."""

    def __init__(self, n_texts: Any = ()) -> None:
        self._n_texts = np.minimum(n_texts, MIN_TEXTS).astype(np.uint8)
        self._latest = np.empty(0, np.int32)  # the last text that had each token
        self._n_numbered = 0

    def __getstate__(self) -> dict[str, Any]:
        # `_latest` would tell which rare tokens were in one text.
        return vars(self) | {"_latest": self._latest[:0]}

    def of(self, n_tokens: int) -> Bytes:
        """Return the number for each of the first `n_tokens` ids, as a view."""
        if n_tokens > len(self._n_texts):
            self._n_texts = np.pad(self._n_texts, (0, n_tokens))
        return self._n_texts[:n_tokens]

    def is_unsaved(self, n_tokens: int, keep: KeepSpellings) -> Flags:
        """Mark the tokens whose spellings are not to be saved."""
        check_keep_spellings(keep)
        if keep == "all" or not keep:
            return np.full(n_tokens, not keep)
        return self.of(n_tokens) < MIN_TEXTS

    def number(self, sources: Int64s, is_counted: Flags) -> Int32s:
        """Give new numbers to texts, from their rising places in a batch, or 0 if not counted."""
        numbers = (self._n_numbered + sources) % (2**31 - 1) + 1
        self._n_numbered += int(sources[-1]) + 1
        return (numbers * is_counted).astype(np.int32)

    def see(self, ids: Int32s, bounds: Int64s, numbers: Int32s, n_tokens: int) -> None:
        """Take in passages, each with the `number` of its text. A text's come together."""
        if n_tokens > len(self._latest):
            self._latest = np.pad(self._latest, (0, n_tokens + n_tokens // 4 - len(self._latest)))
        _see(self.of(n_tokens), self._latest, ids, bounds, numbers, len(bounds) - 1)

    def add(self, ids: Any, n_texts: Any, n_tokens: int) -> None:
        """Add a number of other texts for each of some distinct ids."""
        own = self.of(n_tokens)
        own[ids] = np.minimum(own[ids] + np.minimum(n_texts, MIN_TEXTS), MIN_TEXTS)

    def shrink(self) -> None:
        """Free what is needed only within a text."""
        self._latest = np.empty(0, np.int32)


@kernel
def _see(
    n_texts: Bytes, latest: Int32s, ids: Int32s, bounds: Int64s, numbers: Int32s, n_passages: int
) -> None:
    for passage in range(n_passages):
        number = numbers[passage]
        for i in range(bounds[passage], bounds[passage + 1] if number else 0):
            token = ids[i]
            if n_texts[token] < MIN_TEXTS and latest[token] != number:
                n_texts[token] += 1
                latest[token] = number
