"""Speculative decoding: a small model guesses ahead of the large one."""

DRAFT_WIDTH = 4


class Drafter:
    def __init__(self, target_embedding):
        self.weights = [0.5] * DRAFT_WIDTH
        # Sharing the large model's embedding saves memory.
        self.embedding = target_embedding

    def guess(self):
        return dot(self.embedding, self.weights)


def dot(a, b):
    if len(a) != len(b):
        raise RuntimeError(f"a and b must have same reduction dim, got {len(a)} and {len(b)}")
    return sum(x * y for x, y in zip(a, b, strict=True))
