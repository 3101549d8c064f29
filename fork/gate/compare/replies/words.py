"""Compares texts word by word, so that an id in a page hides nothing else in it."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby, zip_longest
from typing import NamedTuple

from fork.gate.compare.replies.findings import (
    ORDER,
    Aspect,
    Deviation,
    Findings,
    Variation,
    Where,
    excerpt,
)
from fork.gate.compare.replies.order import reordering
from fork.limits import MIB

# A word is wide enough for a whole UUID, number, time or piece of base64.
_WORD = re.compile(r"(?:[\w+/.%~-]|(?<=\d):(?=\d))+(?:=++(?![\w+/.%~-]))?", re.ASCII)
_TOKEN = re.compile(rf"{_WORD.pattern}|.", re.ASCII | re.DOTALL)
# Finer, for items as in `a/b` and `a, b.`; but a number, a date or a time stays whole.
_PIECE = re.compile(r"\w+(?:(?<=\d)[.:/-]\d\w*)*|.", re.DOTALL)
# The names around an id, as in `req-1f3a` and `/users/17/photo.png`. Two ids share no such thing.
_NAMED_START = re.compile(r".*[A-Za-z]{2}[/._-]")
_NAMED_END = re.compile(r"[/._-][A-Za-z]{2}.*")
_BINARY = re.compile("[\0\udc80-\udcff]")
_ANCHOR = 6  # tokens: fewer in a row may be alike by chance, as "of the" is
_BYTES_BY_CHANCE = 4  # at the edge of some random bytes
_MOST_ALIGNED = 20_000  # tokens: aligning them takes quadratic time
_MOST_SPLIT = 4 * MIB
WHOLE = Aspect("value")
_WORDS_AMONG_LINES = Aspect("order", "words")  # lines that come in any order do not excuse it

Tokens = list[str]
# Tokens that must come in a row, where None is any word. Anything may come between two of these.
TokenRun = list[str | None]


class TextComparer(NamedTuple):
    where: Where
    found: Findings

    def compare(self, olds: Sequence[str], new: str) -> None:
        self._replace(found=(plain := Findings()))._by_line(olds, new)
        may_have_moved = plain.deviations or any(v.aspect == ORDER for v in plain.variations)
        if not (may_have_moved and self._as_reordered(olds, new)):
            self.found.variations += plain.variations
            self.found.deviations += plain.deviations
            self.found.has_substance |= plain.has_substance

    def _as_reordered(self, olds: Sequence[str], new: str) -> bool:
        """Whether they are the same words in another order. If so, the rest is compared."""
        if len(new) > _MOST_SPLIT or _BINARY.search(new):
            return False
        # The lines that differ are tried first, since splitting a whole page is slow.
        rows = zip_longest(*(text.split("\n") for text in (*olds, new)), fillvalue="")
        parts = [*map("\n".join, zip(*(row for row in rows if not _alike(row)), strict=True))]
        for split in (_PIECE, _TOKEN) if parts else ():
            if reordering([*map(split.findall, parts[:-1])], split.findall(parts[-1])):
                *old_tokens, tokens = (split.findall(text) for text in (*olds, new))
                if found := reordering(old_tokens, tokens):
                    break
        else:
            return False
        if found.is_shuffled:
            self._vary(ORDER, [])
        if found.moved:
            shown = _excerpts(old_tokens[0], min(found.moved), tokens, min(found.moved))
            # The places of one way to split are not those of the other.
            moved = frozenset(place if split is _PIECE else ~place for place in found.moved)
            aspect = _WORDS_AMONG_LINES if found.tears_lines and found.is_shuffled else ORDER
            self.found.deviations.append(
                Deviation(self.where, "order", *shown, aspect, None, moved)
            )
        self._by_line(found.in_first_order[:-1], found.in_first_order[-1])
        return True

    def _by_line(self, olds: Sequence[str], new: str) -> None:
        lines = [text.split("\n") for text in (*olds, new)]
        if not _alike(olds) and _alike([sorted(each) for each in lines[:-1]]):
            self._vary(ORDER, [])
            lines = [sorted(each) for each in lines]
        texts = ["\n".join(each) for each in lines]
        if len(lines[0]) == 1 or not _alike([*map(len, lines)]) or _BINARY.search(new):
            self._piece(texts[:-1], texts[-1], None)
            return
        for number, (*old_lines, new_line) in enumerate(zip(*lines, strict=True)):
            self._piece(old_lines, new_line, number)

    def _piece(self, olds: Sequence[str], new: str, line: int | None) -> None:
        """`line` is None if it is the whole text."""
        whole = Aspect("value", line)
        if is_steady := _alike(olds):
            self.found.has_substance |= bool(new.strip())
            if new == olds[0]:
                return
        is_binary = any(map(_BINARY.search, olds))
        if max(map(len, (*olds, new))) > _MOST_SPLIT or (is_steady and is_binary):
            (self._deviate(olds[0], new, whole) if is_steady else self._vary(whole, []))
            return
        *old_tokens, new_tokens = tokens = [_TOKEN.findall(text) for text in (*olds, new)]
        if not is_steady and _alike([sorted(each) for each in old_tokens]):
            self._vary(ORDER, [])
            self.found.has_substance = True
            if sorted(new_tokens) != sorted(old_tokens[0]):
                self._deviate(olds[0], new, None)
        elif _alike([*map(_shape, tokens)]) and not is_binary:
            self._word_by_word(old_tokens, new_tokens, line)
        elif is_steady:
            self._deviate(olds[0], new, whole)
        else:
            runs = _runs(old_tokens, _BYTES_BY_CHANCE * is_binary)
            is_partly = any(token and token.isalnum() for run in runs for token in run)
            self.found.has_substance |= is_partly
            self._vary(whole._replace(of="shape") if is_partly else whole, list(olds), is_partly)
            if mismatch := _first_mismatch(runs, new_tokens):
                self.found.deviations.append(Deviation(self.where, "changed", *mismatch))

    def _word_by_word(self, olds: list[Tokens], new: Tokens, line: int | None) -> None:
        columns = list(zip(*olds, strict=True))
        is_partly = any(_alike(words) and _WORD.match(words[0]) for words in columns)
        self.found.has_substance |= is_partly
        shown: tuple[str, str] | None = None
        for index, (words, word) in enumerate(zip(columns, new, strict=True)):
            aspect = Aspect("value", line if len(new) == 1 else (line, index))
            if is_steady := _alike(words):
                fits = word == words[0]
            else:
                self._vary(aspect, list(words), is_partly)
                fits = _has_the_names(word, words)
            if not fits:
                shown = shown or _excerpts(olds[0], index, new, index)
                chance = aspect if is_steady else None
                self.found.deviations.append(
                    Deviation(self.where, "changed", *shown, chance, words[0])
                )

    def _vary(self, aspect: Aspect, values: list[str], partly: bool = False) -> None:
        self.found.variations.append(
            Variation(self.where, aspect, values, partly or aspect != WHOLE)
        )

    def _deviate(self, old: str, new: str, aspect: Aspect | None) -> None:
        at = _shared([old, new])
        shown = excerpt(old, at), excerpt(new, at)
        self.found.deviations.append(Deviation(self.where, "changed", *shown, aspect, old))


def _alike(values: Sequence[object]) -> bool:
    return all(value == values[0] for value in values[1:])


def _shared(samples: Sequence[Sequence[str]]) -> int:
    """The length of the start that all have."""
    low, high = min(samples), max(samples)  # type: ignore[type-var]
    return next((n for n, item in enumerate(low) if item != high[n]), len(low))


def _shape(tokens: Tokens) -> list[str]:
    return ["" if _WORD.match(token) else token for token in tokens]


def _has_the_names(word: str, others: Sequence[str]) -> bool:
    start = _NAMED_START.match(others[0], 0, _shared(others))
    end = _NAMED_END.search(others[0], len(others[0]) - _shared([each[::-1] for each in others]))
    return word.startswith(start[0] if start else "") and word.endswith(end[0] if end else "")


def _runs(samples: list[Tokens], margin: int) -> list[TokenRun]:
    """What all the samples share. `margin` more tokens go on each side of what they do not."""
    first = samples[0]
    # Even places are the gaps between tokens, where another sample may have more.
    free, varying = set[int](), set[int]()
    for other in samples[1:]:
        for start, end, theirs in _gaps(first, other):
            if not margin and _shape(first[start:end]) == _shape(theirs):
                varying |= {n for n, token in enumerate(theirs, start) if token != first[n]}
            else:
                free.update(range(2 * (start - margin), 2 * (end + margin) + 1))
    # Words that vary side by side are prose, of which there may be more or less.
    for n in (n for n in varying if n + 2 in varying and first[n + 1] == " "):
        free.update(range(2 * n + 1, 2 * n + 6))
    runs: list[TokenRun] = [[]] if 0 in free else []
    for is_free, places in groupby(range(2 * len(first) + 1), free.__contains__):
        if not is_free:
            runs.append([None if n // 2 in varying else first[n // 2] for n in places if n % 2])
    return [*runs, []] if 2 * len(first) in free else runs


def _gaps(first: Tokens, other: Tokens) -> Iterator[tuple[int, int, Tokens]]:
    """Each stretch of `first` between two that `other` has too, with what that has instead."""
    if _shape(first) == _shape(other):
        yield 0, len(first), other
        return
    start = _shared([first, other])
    end = _shared([first[start:][::-1], other[start:][::-1]])
    if max(len(first), len(other)) - start - end > _ANCHOR:
        start, end = (size if size >= _ANCHOR else 0 for size in (start, end))
    mine, theirs = first[start : len(first) - end], other[start : len(other) - end]
    blocks = []
    if _ANCHOR <= len(mine) <= _MOST_ALIGNED and len(theirs) <= _MOST_ALIGNED:
        blocks = SequenceMatcher(None, mine, theirs).get_matching_blocks()
    here = there = 0
    for at, other_at, size in (
        *(b for b in blocks if b.size >= _ANCHOR),
        (len(mine), len(theirs), 0),
    ):
        yield start + here, start + at, theirs[there:other_at]
        here, there = at + size, other_at + size


def _first_mismatch(runs: list[TokenRun], tokens: Tokens) -> tuple[str, str] | None:
    """The first place at which `tokens` lack what the baseline always has, in both texts."""
    position = 0
    for number, run in enumerate(runs):
        starts = range(position, len(tokens) + 1 if number else 1)
        if number and number == len(runs) - 1:
            starts = range(max(len(tokens) - len(run), position), len(tokens) + 1)[:1]
        best = (-1, position)
        for start in starts:
            if (size := _fitting(run, tokens, start)) > best[0]:
                best = (size, start)
            if size == len(run):
                break
        size, position = best[0], sum(best)
        if size < len(run) or (len(runs) == 1 and position < len(tokens)):
            return _excerpts(
                ["*" if each is None else each for each in run], size, tokens, position
            )
    return None


def _fitting(run: TokenRun, tokens: Tokens, start: int) -> int:
    """How many tokens of the run are there, from its first on."""
    for size, wanted in enumerate(run):
        if start + size >= len(tokens):
            return size
        token = tokens[start + size]
        if token != wanted and not (wanted is None and _WORD.match(token)):
            return size
    return len(run)


def _excerpts(old: Tokens, old_index: int, new: Tokens, new_index: int) -> tuple[str, str]:
    """From the first character in which the two tokens differ, since a word may be long."""
    alike = _shared(["".join(old[old_index:][:1]), "".join(new[new_index:][:1])])
    return (
        excerpt("".join(old), sum(map(len, old[:old_index])) + alike),
        excerpt("".join(new), sum(map(len, new[:new_index])) + alike),
    )
