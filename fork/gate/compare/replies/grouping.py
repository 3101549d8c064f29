"""Weighs the findings of all replies, and groups them by route and field. Its memory is bounded."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from fork.gate.compare.replies.chance import Values, is_chance
from fork.gate.compare.replies.findings import (
    ORDER,
    Aspect,
    Deviation,
    Findings,
    Where,
    field_name,
)
from fork.gate.compare.replies.words import WHOLE
from fork.gate.probes.protocol import Exchange
from fork.ledger.measurements import Difference, Noise

# A part of a path that names one thing among many: any with a digit, but for `v2` and `oauth2`.
_ID = re.compile(r"(?<=/)(?![A-Za-z]+\d(?:/|$))[^/]*[\d@][^/]*")
_MOST_GROUPS = 2_000
_MOST_VARIED = 10 * _MOST_GROUPS  # noisy places remembered for one request
_OTHER = ("other paths", "other fields")
_LONGEST_PATH = 100
_ROUNDS_BEYOND_CHANCE = 3  # in which the baseline agreed, and the candidate never did
# Among so many requests that come in any order, one may look steady on every boot by chance.
_SHUFFLED_FOR_EACH_STEADY = 10


class _Group(NamedTuple):
    route: str
    field: str
    aspect: Aspect | None = None


@dataclass
class _Varying:
    places: int = 0
    values: Values = field(default_factory=Values)


@dataclass
class _Deviating:
    example: Difference  # its count is of the replies
    places: int = 0
    agreed: Values = field(default_factory=Values)


class FindingGroups:
    """Takes all the rounds of one request, and then `end_request`, before those of the next.

    If the baseline `is_rechecked`, an order is in little doubt, and other noise excuses it less.
    """

    def __init__(self, *, is_rechecked: bool = False) -> None:
        self._is_rechecked = is_rechecked
        self.replies = 0
        self.has_substance = False
        self._varying: dict[_Group, _Varying] = {}
        self._deviating: dict[_Group, _Deviating] = {}
        self._together: Counter[frozenset[_Group]] = Counter()  # replies, by where they deviate
        self._noise: Counter[tuple[str, str]] = Counter()
        self._wholly_noise: set[tuple[str, str]] = set()
        # Of the present request. A chat has two kinds of reply, told apart by their source.
        self._varied: set[tuple[str, Where, Aspect]] = set()
        self._rounds: Counter[str] = Counter()
        self._pending: dict[tuple[str, Where, Aspect | None], tuple[Exchange, Deviation, int]] = {}

    def add(self, reply: Exchange, found: Findings) -> None:
        self.replies += 1
        self.has_substance |= found.has_substance
        self._rounds[reply.source] += 1
        route, noisy = route_of(reply.request), set()
        for where, aspect, values, partly in found.variations:
            noisy.add(name := _bounded(self._noise, (route, field_name(where))))
            self._wholly_noise |= set() if partly else {name}
            if (group := _Group(*name, aspect)) in self._varying or len(
                self._varying
            ) < _MOST_GROUPS:
                varying = self._varying.setdefault(group, _Varying())
                varying.places += (reply.source, where, aspect) not in self._varied
                varying.values.add(values)
            if len(self._varied) < _MOST_VARIED:
                self._varied.add((reply.source, where, aspect))
        self._noise.update(sorted(noisy))
        for key, each in {(reply.source, d.where, d.aspect): d for d in found.deviations}.items():
            if key not in self._pending and len(self._pending) >= _MOST_GROUPS:
                key = (reply.source, _OTHER[1], None)
            first, deviation, count = self._pending.get(key, (reply._replace(body=b""), each, 0))
            self._pending[key] = (first, deviation, count + 1)

    def end_request(self) -> None:
        """What varied in any round of a request is noise in all its rounds."""
        counted: dict[str, dict[_Group, int]] = defaultdict(dict)
        for (source, where, aspect), (reply, deviation, count) in self._pending.items():
            covering = [aspect, WHOLE] if aspect and aspect.of == "value" else [aspect]
            is_firm = self._is_rechecked and aspect == ORDER and count == self._rounds[source]
            if not is_firm and any((source, where, each) in self._varied for each in covering):
                continue
            # An order may depend on the boot, so more rounds of it prove nothing.
            if count == self._rounds[source] >= _ROUNDS_BEYOND_CHANCE and deviation.kind != "order":
                aspect = Aspect("status", deviation.candidate) if where == "status" else None
            group = self._group_for(_Group(route_of(reply.request), field_name(where), aspect))
            deviating = self._deviating.setdefault(
                group, _Deviating(_example(group, reply, deviation))
            )
            deviating.places += 1
            deviating.agreed.add([] if deviation.agreed is None else [deviation.agreed])
            counted[source][group] = max(counted[source].get(group, 0), count)
        for counts in counted.values():
            for group, count in counts.items():
                example = self._deviating[group].example
                self._deviating[group].example = replace(example, count=example.count + count)
            groups = frozenset(counts if len(self._together) < _MOST_GROUPS else [*counts][:1])
            self._together[groups] += max(counts.values())
        self._varied, self._rounds, self._pending = set(), Counter(), {}

    def differences(self) -> list[Difference]:
        """The most frequent first."""
        found: dict[str, Difference] = {}
        by_count = sorted(self._deviating.items(), key=lambda each: -each[1].example.count)
        # A mere order last, or it would stand for another change of the same field.
        for group, deviating in sorted(by_count, key=lambda each: each[1].example.kind == "order"):
            if self._is_real(group):
                found.setdefault(deviating.example.name, deviating.example)
        return sorted(found.values(), key=lambda each: -each.count)

    def differing(self) -> int:
        """The number of replies that have a difference."""
        return sum(n for groups, n in self._together.items() if any(map(self._is_real, groups)))

    def noise(self) -> list[Noise]:
        return [
            Noise(*name, count, partly=name not in self._wholly_noise)
            for name, count in self._noise.most_common()
        ]

    def _is_real(self, group: _Group) -> bool:
        varying, deviating = self._varying.get(group, _Varying()), self._deviating[group]
        if self._is_rechecked and group.aspect == ORDER:
            return deviating.places * _SHUFFLED_FOR_EACH_STEADY > varying.places
        return not is_chance(varying.places, varying.values, deviating.places, deviating.agreed)

    def _group_for(self, group: _Group) -> _Group:
        """Beyond the limit nothing is excused, and nothing is lost but the names."""
        has_room = group in self._deviating or len(self._deviating) < _MOST_GROUPS
        return group if has_room else _Group(*_OTHER)


def route_of(request: str) -> str:
    return _ID.sub("{id}", request)[:_LONGEST_PATH]


def _bounded(names: Counter[tuple[str, str]], name: tuple[str, str]) -> tuple[str, str]:
    return name if name in names or len(names) < _MOST_GROUPS else _OTHER


def _example(group: _Group, reply: Exchange, deviation: Deviation) -> Difference:
    words: Sequence[str] = (reply.request[:_LONGEST_PATH], reply.source and f"({reply.source})")
    request = " ".join(words).strip()
    shown = (deviation.baseline, deviation.candidate)
    return Difference(group.route, group.field, deviation.kind, request, *shown, count=0)
