"""Normalising and tokenising text."""

from deciban.text.texts import Texts
from deciban.text.tokenizer import Tokenizer, TokenStream
from deciban.text.tokens import Spellings, Tokens

__all__ = ["Spellings", "Texts", "TokenStream", "Tokenizer", "Tokens"]
