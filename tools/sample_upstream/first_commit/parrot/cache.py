"""The token cache: a ring that each request writes to after the one before."""

import threading

SLOTS = 16


class TokenCache:
    def __init__(self):
        self.slots = [""] * SLOTS
        self.next = 0
        self.lock = threading.Lock()

    def pass_through(self, tokens):
        with self.lock:
            start = self.write(tokens[:SLOTS])
            return self.read(start, min(len(tokens), SLOTS))

    def write(self, tokens):
        start = self.next
        for token in tokens:
            self.slots[self.next] = token
            self.next = (self.next + 1) % SLOTS
        return start

    def read(self, start, count):
        return self.slots[start : start + count]
