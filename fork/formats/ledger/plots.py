"""Lays the receipts' timings out as plots for the HTML page: one for each probe and measure."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from fork.formats.report import count
from fork.ledger.events import Event
from fork.ledger.measurements import Percentiles
from fork.ledger.receipts import TESTS_PREFIX, ProbeResult, Receipt, Receipts

_LABEL_ROOM = 34  # the characters that fit under the narrowest plot
_LONGEST_LABEL = 14
_MARGIN = 3  # percent of the width, at either side


def duration(seconds: float) -> str:
    number, unit = (seconds * 1000, "ms") if round(seconds, 3) < 1 else (seconds, "s")
    return "\N{NO-BREAK SPACE}".join((_rounded(number), unit))


def _rounded(number: float) -> str:
    return f"{number:.3g}" if number < 999 else f"{number:,.0f}"


def _both(times: Percentiles | None) -> list[float]:
    return [times.p50, times.p95] if times else []


class _Measure(NamedTuple):
    name: str
    values: Callable[[ProbeResult], list[float]]  # the median first
    show: Callable[[float], str]


_MEASURES = (
    _Measure("latency", lambda probe: _both(probe.latency), duration),
    _Measure("time to first token", lambda probe: _both(probe.first_token), duration),
    _Measure("tokens a second", lambda probe: [*filter(None, [probe.tokens_per_second])], _rounded),
)


class PlotPoint(NamedTuple):
    """Places are in percent, from the plot's top left."""

    event: Event
    x: float
    ys: list[float]
    shown: list[str]
    machine: str
    has_failed: bool


class Plot(NamedTuple):
    probe: str
    measure: str
    points: list[PlotPoint]
    ticks: list[tuple[float, str]]
    labels: list[tuple[float, str]]

    @property
    def lines(self) -> list[list[PlotPoint]]:
        """No line joins two machines, since their timings say nothing of each other."""
        return [list(run) for _, run in groupby(self.points, lambda point: point.machine)]


def plots_of(receipts: Receipts) -> list[Plot]:
    """`receipts` come oldest first. Probes of the newest gate lead, and of those the compared."""
    timed: dict[tuple[str, _Measure], dict[str, tuple[Event, Receipt, ProbeResult]]] = {}
    ranks: dict[str, tuple[int, bool, int]] = {}
    for number, (event, receipt) in enumerate(receipts):
        for place, probe in enumerate(receipt.candidate.probes):
            ranks[probe.name] = -number, probe.comparison is None, place
            for measure in _MEASURES if not probe.name.startswith(TESTS_PREFIX) else ():
                if measure.values(probe):
                    by_tag = timed.setdefault((probe.name, measure), {})
                    by_tag.pop(event.tag, None)  # a release's newest gate speaks for it
                    by_tag[event.tag] = event, receipt, probe
    keys = sorted(timed, key=lambda key: (ranks[key[0]], _MEASURES.index(key[1])))
    return [_plot(*key, list(timed[key].values())) for key in keys]


def machine_changes(receipts: Receipts) -> Iterator[tuple[str, str]]:
    """Each machine in turn, with the release from which it ran the gate."""
    known = ((event.tag, _machine(receipt)) for event, receipt in receipts if receipt.machine)
    return (next(run) for _, run in groupby(known, lambda pair: pair[1]))


def _machine(receipt: Receipt) -> str:
    """The kind of machine, without its id or kernel: CI uses another for each run."""
    if (machine := receipt.machine) is None:
        return "an unknown machine"
    gpus = (f"{len(list(same))} x {name}" for name, same in groupby(machine.gpus))
    parts = [machine.cpu, count(machine.cores, "core"), f"{machine.memory / 2**30:.0f} GiB", *gpus]
    return f"{', '.join(parts)}; {receipt.binding.runtime} runtime"


def _plot(name: str, measure: _Measure, runs: Sequence[tuple[Event, Receipt, ProbeResult]]) -> Plot:
    values = [measure.values(probe) for _, _, probe in runs]
    top = _round_up(max(map(max, values)))
    step = (100 - 2 * _MARGIN) / max(len(runs) - 1, 1)
    points = [
        PlotPoint(
            event,
            round(_MARGIN + number * step, 2) if len(runs) > 1 else 50,
            [round(100 - 100 * value / top, 2) for value in own],
            [*map(measure.show, own)],
            _machine(receipt),
            probe.state == "failing",
        )
        for number, ((event, receipt, probe), own) in enumerate(zip(runs, values, strict=True))
    ]
    ticks = [(0.0, measure.show(top)), (50.0, measure.show(top / 2)), (100.0, "0")]
    return Plot(name, measure.name, points, ticks, _labels(points))


def _round_up(value: float) -> float:
    """The top of an axis: a round number whose half is round too."""
    unit: float = 10 ** math.floor(math.log10(value)) if value > 0 else 1
    return next(step * unit for step in (1, 2, 3, 4, 6, 8, 10) if step * unit >= value)


def _labels(points: Sequence[PlotPoint]) -> list[tuple[float, str]]:
    """The first release, the last, and as many between as there is room for."""
    tags = [point.event.tag for point in points]
    tags = [tag if len(tag) <= _LONGEST_LABEL else f"{tag[:7]}…{tag[-6:]}" for tag in tags]
    # The outer labels reach inwards with their whole length, and the others with half of it.
    gaps = max(int(_LABEL_ROOM / (1.5 * max(map(len, tags)) + 1)), 1)
    last = len(points) - 1
    stride = max(math.ceil(last / gaps), 1)
    chosen = sorted({0, last, *range(stride, last - stride + 1, stride)})
    return [(points[at].x, tags[at]) for at in chosen]
