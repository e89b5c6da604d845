"""What a text tower refuses."""

from textwrap import shorten

from cbir.errors import ArgumentError

_MOST_CHARACTERS = 2000  # far past any model's length, so they need not be tokenised


def require_words(text: str) -> None:
    if not isinstance(text, str):
        raise ArgumentError(f"words must be a string, not {text!r}")
    if len(text) > _MOST_CHARACTERS:
        raise ArgumentError(f"{len(text):,} characters are too long to search by; use a sentence")
    if not any(map(str.isalnum, text)):
        raise ArgumentError(f'there are no words in "{text}"; try something like "a dog"')
    if text.encode(errors="replace").decode() != text:
        raise ArgumentError("the words are not valid text in this terminal's encoding")


def require_length(text: str, tokens: int, most: int) -> None:
    if tokens > most:
        raise ArgumentError(
            f'"{shorten(text, 40)}" is too long: it has {tokens} tokens and the model reads '
            f"{most}, which is about {most * 3 // 4} words"
        )
