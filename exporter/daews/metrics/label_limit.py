"""Bounds the length of label values as they leave the process."""

from hashlib import blake2b

MAX_LABEL_BYTES = 2048  # Mimir's default limit


def bounded_label(value: str) -> str:
    """Returns the value, shortened if it is too long.

    A shortened value ends with a hash of the whole, so that two series never become one.
    """
    encoded = value.encode()
    if len(encoded) <= MAX_LABEL_BYTES:
        return value
    ending = f"... ({blake2b(encoded, digest_size=6).hexdigest()})"
    # The cut may fall inside a character, which is then left out.
    return encoded[: MAX_LABEL_BYTES - len(ending)].decode(errors="ignore") + ending
