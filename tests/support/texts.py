"""Made-up prompts, whose words follow Zipf's law and come in conversations, as real ones do."""

from pathlib import Path

import numpy as np
import polars as pl

START = 1_700_006_400  # a midnight
ROWS = 40  # in an hour
LATIN, CYRILLIC = "abcdefghiklmnoprstuv", "абвгдежзиклмнопрстуф"


def prompts(
    hours: int, seed: int, *, first_hour: int = 0, letters: str = LATIN, topic: int = 0
) -> pl.DataFrame:
    """Another `topic` has the same words, and uses other ones often. Other `letters` are another language."""
    rng, texts = np.random.default_rng(seed), []
    for _ in range(hours * ROWS // 4):
        own_word = rng.integers(10_000, 150_000)  # Each conversation of four rows has a word of its own.
        for length in rng.integers(6, 30, 4):
            ranks = rng.zipf(1.4, length) % 5000
            ranks = np.where((ranks > 3) & (ranks < 44), (ranks - 4 + topic) % 40 + 4, ranks)
            texts.append(" ".join(_spelled(rank, letters) for rank in [*ranks, own_word]))
    return pl.DataFrame(
        {"t": START + first_hour * 3600 + np.arange(len(texts)) * 3600 // ROWS, "prompt": texts}
    )


def _spelled(number: int, letters: str) -> str:
    return "".join(letters[number // 20**place % 20] for place in range(4))


def chat_model(directory: Path) -> dict:
    prompts(60, 0, first_hour=-60).write_parquet(directory / "reference.parquet")
    reference = str(directory / "reference.parquet")
    return {
        "name": "chat",
        "reference": reference,
        "timestamp": "t",
        "features": {"prompt": "text"},
        "encoders": "off",
    }
