"""Compares one reply of the candidate with the baseline's replies to the same request."""

import json
from collections.abc import Sequence
from typing import Any

from fork.gate.compare.replies.clock import Clock, is_only_a_time
from fork.gate.compare.replies.documents import (
    PlainEvents,
    Stream,
    counts_the_pieces,
    document_of,
    media_type,
)
from fork.gate.compare.replies.findings import (
    ORDER,
    AnyKey,
    Aspect,
    Deviation,
    EventNumber,
    Findings,
    Variation,
    Where,
    brief,
)
from fork.gate.compare.replies.order import moved_places
from fork.gate.compare.replies.words import WHOLE, TextComparer
from fork.gate.probes.protocol import Exchange
from fork.ledger.measurements import NO_REPLY, DifferenceKind

Keys = tuple[str | int, ...]

_PRESENCE, _LENGTH = Aspect("presence"), Aspect("length")
# Of a model's choices. Two generations may start alike and then part at any word.
_GENERATED = ("content", "text", "reasoning", "reasoning_content")
_FOLLOW_THE_GENERATION = ("completion_tokens", "total_tokens", "timings", "logprobs")


def compare_reply(
    olds: Sequence[Exchange], new: Exchange, ignored: Sequence[str], clock: Clock
) -> Findings:
    comparer = _ValueComparer(clock)
    statuses = [str(each.status or NO_REPLY) for each in (*olds, new)]
    if not comparer.one_of("status", statuses):
        return comparer.found  # the bodies then differ in everything, to no purpose
    comparer.one_of("content-type", [media_type(e.content_type)[0] or "none" for e in (*olds, new)])
    if len(alike := [old for old in olds if old.status == new.status]) < 2 or not new.status:
        return comparer.found  # one reply cannot show its own noise
    if not ignored and all(old.body == new.body for old in alike):
        comparer.found.has_substance = bool(new.body)
        return comparer.found
    try:
        *documents, document = (document_of(each, ignored) for each in (*alike, new))
        comparer.compare((), documents, document)
    except RecursionError:
        *texts, text = (each.body.decode(errors="surrogateescape") for each in (*alike, new))
        comparer.compare((), texts, text)
    return comparer.found


class _ValueComparer:
    def __init__(self, clock: Clock) -> None:
        self.found, self._clock = Findings(), clock
        self._generation_varies = False

    def one_of(self, where: Where, values: list[str], kind: DifferenceKind = "changed") -> bool:
        """The last value, which is the candidate's, must be one that the baseline gave."""
        *olds, new = values
        if len(set(olds)) > 1:
            self.found.variations += (Variation(where, Aspect(kind, old), []) for old in olds)
        if new not in olds:
            self.found.deviations.append(Deviation(where, kind, olds[0], new, Aspect(kind, new)))
        return new in olds

    def compare(self, path: Keys, olds: list[Any], new: Any) -> None:
        if any(type(old) is not type(new) for old in olds):
            types = [*map(_type_of, (*olds, new))]
            if not self.one_of(path, types, "type"):
                shown = self.found.deviations.pop()._replace(baseline=_shown(olds[0]))
                self.found.deviations.append(shown._replace(candidate=_shown(new)))
            if len(olds := [old for old in olds if _type_of(old) == types[-1]]) < 2:
                return
        match new:
            case dict():
                self._objects(path, olds, new)
            case Stream():
                self._streams(olds, new)
            case PlainEvents():
                self._plain_events(path, olds, new)
            case list():
                self._lists(path, olds, new)
            case str():
                self._texts(path, olds, new)
            case _:
                self._scalars(path, olds, new)

    def _scalars(self, path: Keys, olds: list[Any], new: Any) -> None:
        if any(old != olds[0] for old in olds):
            self._vary(path, WHOLE, olds)
        elif new == olds[0]:
            self.found.has_substance = True
        elif self._clock.masked(str(new)) == self._clock.masked(str(olds[0])):
            self._vary(path, Aspect("clock"))
        else:
            self._deviate(path, "changed", brief(olds[0]), brief(new), WHOLE, olds[0])

    def _texts(self, path: Keys, olds: list[str], new: str) -> None:
        if (is_steady := len(set(olds)) == 1) and new == olds[0]:
            self.found.has_substance |= bool(new)
        elif not is_steady and "choices" in path and path[-1] in _GENERATED:
            self._generation_varies = True
            self._vary(path, WHOLE, olds)
            if all(olds) and not new:
                self._deviate(path, "changed", brief(olds[0]), brief(new), None)
        else:
            self._words(path, olds, new)

    def _words(self, path: Keys, olds: list[str], new: str) -> None:
        """The clock is only a second try: a time just ahead of it may be masked in some replies."""
        TextComparer(path, found := Findings()).compare(olds, new)
        if (masked_new := self._clock.masked(new)) != new and found.deviations:
            masked = Findings([Variation(path, Aspect("clock"), [], partly=True)])
            TextComparer(path, masked).compare([*map(self._clock.masked, olds)], masked_new)
            found = min(found, masked, key=_gravity)
        if masked_new != new and is_only_a_time(masked_new):
            found.variations = [each._replace(partly=False) for each in found.variations]
            found.has_substance = False
        self.found.variations += found.variations
        self.found.deviations += found.deviations
        self.found.has_substance |= found.has_substance

    def _objects(self, path: Keys, olds: list[dict[str, Any]], new: dict[str, Any]) -> None:
        shared = [key for key in olds[0] if all(key in old for old in olds)]
        own = [[key for key in each if key not in shared] for each in (*olds, new)]
        # The generation first, since other fields follow from it.
        for key in sorted(shared, key=lambda key: key != "choices"):
            if key not in new:
                self._deviate((*path, key), "missing", brief(olds[0][key]), "nothing", _PRESENCE)
            elif self._follows(path, key):
                self._vary((*path, key), WHOLE)
            else:
                self.compare((*path, key), [old[key] for old in olds], new[key])
        if _are_ids(own):
            self._vary((*path, AnyKey()), _PRESENCE, partly=True)
            for number, (*keys, key) in enumerate(zip(*own, strict=True)):
                values = [old[each] for old, each in zip(olds, keys, strict=True)]
                self.compare((*path, AnyKey(number)), values, new[key])
            return
        optional = {key for keys in own[:-1] for key in keys}
        for key in sorted(optional):
            self._vary((*path, key), _PRESENCE)
        for key in (key for key in own[-1] if key not in optional):
            self._deviate((*path, key), "added", "nothing", brief(new[key]), _PRESENCE)

    def _follows(self, path: Keys, key: str) -> bool:
        """Whether its value depends on something that is noise."""
        is_in_stream = bool(path) and isinstance(path[0], EventNumber)
        return (is_in_stream and counts_the_pieces(key)) or (
            self._generation_varies and key in _FOLLOW_THE_GENERATION
        )

    def _lists(self, path: Keys, olds: list[list[Any]], new: list[Any]) -> None:
        if len({*map(len, olds)}) > 1:
            self._vary(path, _LENGTH, partly=True)
        elif len(new) != len(olds[0]):
            self._deviate(path, "length", brief(olds[0]), brief(new), _LENGTH)
            return
        elif len(new) > 1 and (keys := _item_keys(olds, new)):
            if is_shuffled := any(each != keys[0] for each in keys[:-1]):
                self._vary(path, ORDER, partly=True)
            has_the_items = sorted(keys[-1]) == sorted(keys[0])
            if has_the_items and (moved := moved_places(keys[:-1], keys[-1])):
                shown = brief(olds[0]), "the same in another order"
                self.found.deviations.append(Deviation(path, "order", *shown, ORDER, None, moved))
            if is_shuffled or has_the_items:
                *olds, new = map(_sorted_by, (*olds, new), keys)
        for index, (*items, item) in enumerate(zip(*olds, new, strict=False)):
            self.compare((*path, index), items, item)

    def _streams(self, olds: list[Stream], new: Stream) -> None:
        *all_parts, parts = (each.parts for each in (*olds, new))
        places = [*range(len(parts))]
        if len(sizes := {*map(len, all_parts)}) > 1:
            self._vary("events", _LENGTH, partly=True)
            places = [0, -1] if parts and 0 not in sizes else []
        elif len(parts) not in sizes:
            self._deviate("events", "length", _listed(olds[0]), _listed(new), _LENGTH)
            return
        for place in places:
            names = [each[place].name or "message" for each in (*all_parts, parts)]
            if self.one_of("events", names):
                data = [each[place].data for each in all_parts]
                self.compare((EventNumber(place),), data, parts[place].data)

    def _plain_events(self, path: Keys, olds: list[PlainEvents], new: PlainEvents) -> None:
        """They are kept apart where there is noise, which would take the word beside it along."""
        texts = [each.texts for each in (*olds, new)]
        is_noisy = len({"".join(each) for each in texts[:-1]}) > 1
        glue = "\n" if is_noisy and len({*map(len, texts)}) == 1 else ""
        *joined, joined_new = map(glue.join, texts)
        self._texts(path, joined, joined_new)

    def _vary(
        self, where: Where, aspect: Aspect, values: Sequence[Any] = (), partly: bool = False
    ) -> None:
        self.found.variations.append(Variation(where, aspect, list(values), partly))

    def _deviate(
        self,
        where: Where,
        kind: DifferenceKind,
        old: str,
        new: str,
        aspect: Aspect | None,
        agreed: Any = None,
    ) -> None:
        self.found.deviations.append(Deviation(where, kind, old, new, aspect, agreed))


def _gravity(found: Findings) -> tuple[int, int]:
    return sum(each.kind != "order" for each in found.deviations), len(found.deviations)


def _type_of(value: Any) -> str:
    """`true` is not 1, but 1.0 is."""
    return "int" if isinstance(value, float) else type(value).__name__


def _shown(value: Any) -> str:
    if isinstance(value, PlainEvents):
        return brief("".join(value.texts))
    return "a stream" if isinstance(value, Stream) else brief(value)


def _listed(stream: Stream) -> str:
    if not stream.parts:
        return "no event"
    last = stream.parts[-1]
    return f"{len(stream.parts):,}, the last {brief(last.name) if last.name else _shown(last.data)}"


def _are_ids(own_keys: list[list[str]]) -> bool:
    """Each run has as many keys that no other has."""
    every = [key for keys in own_keys[:-1] for key in keys]
    return bool(every) and len({*map(len, own_keys)}) == 1 and len(set(every)) == len(every)


def _item_keys(olds: list[list[Any]], new: list[Any]) -> list[list[str]] | None:
    """For each list, what tells its items apart in any order, if the baseline has the same ones."""

    def spelled(items: list[Any], names: list[str] | None) -> list[str]:
        picked = (i if names is None else [i.get(name) for name in names] for i in items)
        return [json.dumps(each, sort_keys=True) for each in picked]

    def is_steady(names: list[str] | None) -> bool:
        return len({tuple(sorted(spelled(items, names))) for items in olds}) == 1

    names = None
    if all(isinstance(item, dict) for items in (*olds, new) for item in items):
        names = [name for name in olds[0][0] if is_steady([name])]
        # A list within an item may be a set too, so it is left out if the rest will do.
        plain = [name for name in names if not isinstance(olds[0][0][name], list | dict)]
        if plain != names and len(set(spelled(olds[0], plain))) == len(olds[0]):
            names = plain
    if names == [] or not is_steady(names):
        return None
    return [spelled(items, names) for items in (*olds, new)]


def _sorted_by(items: list[Any], keys: list[str]) -> list[Any]:
    return [items[index] for index in sorted(range(len(items)), key=keys.__getitem__)]
