"""Small trees and patches for tests."""

from itertools import pairwise

from fork.git.files import File
from fork.patching.parse.patch import read_patch
from fork.patching.write import diff_trees


def tree(**files):
    """Each word of a value is a line."""
    return {path: File(lines(words)) for path, words in files.items()}


def lines(words):
    return "".join(f"{word}\n" for word in words.split()).encode()


def patch(text, name="p", **options):
    return read_patch(text if isinstance(text, bytes) else text.encode(), name=name, **options)


def patch_between(before, after, name="p", header=b"Why we carry it\n\n"):
    return patch(header + diff_trees(before, after), name)


def series_through(*trees):
    """Patches p1, p2, ... that lead from each tree to the next."""
    steps = enumerate(pairwise(trees), 1)
    return [patch_between(before, after, f"p{number}") for number, (before, after) in steps]
