"""Made-up text."""

import random


def prose(seed, words=60):
    rng = random.Random(seed)
    return " ".join("".join(rng.choices("aeioulmnrst", k=rng.randint(3, 8))) for _ in range(words)) + "."
