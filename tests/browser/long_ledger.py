"""An overlay whose ledger has 100 patches and 30 releases, with all that its page can show."""

import random

import msgspec

from fork.ledger.events import Event, PatchEntry, Snapshot
from fork.ledger.ledger import Ledger
from fork.ledger.measurements import (
    BaselineComparison,
    Difference,
    Machine,
    Noise,
    Percentiles,
    Slowdown,
)
from fork.ledger.receipts import Advisory, ArmResult, Binding, ProbeResult, Receipt
from fork.overlay.overlay import editing
from tests.support.cli import write_overlay

TAGS = [f"v0.{minor}.0" for minor in range(10, 39)] + ["v0.39.0-nightly.20261224+cu128"]
NEW_MACHINE_AT = 18
MARKUP = '</title></svg></code><img id="injected" src="x"><i title=\'"\'>&amp;'
UNBROKEN = "x" * 120
PROBES = ["yesterday", "tool-calls", f"chat-{MARKUP}", UNBROKEN, "health", "embeddings"]
WORKAROUNDS = {
    "old-runner": {"reason": f"it crashes on {MARKUP}", "until": "pr:8", "env": {"A": "1"}}
}


def write_long_ledger(folder):
    chance = random.Random(1)
    names = [f"{n:04d}-{'keep-the-cache-warm-' * (1 + n % 4)}fix.patch" for n in range(1, 101)]
    lives = {name: (start := n * 28 // 100, start + 1 + n % 11) for n, name in enumerate(names)}
    left = {name: (b"", "pr:7") for name, (_, end) in lives.items() if end >= len(TAGS)}
    write_overlay(folder, "https://github.com/acme/server", TAGS[-1], left, workarounds=WORKAROUNDS)
    with editing(folder) as overlay:
        ledger = Ledger(overlay)
        for number in range(len(TAGS)):
            for event in _release(number, lives, chance):
                ledger.append(event)
        overlay.publish()
    return folder


def _release(number, lives, chance):
    tag = TAGS[number]
    going = {name: end == number for name, (start, end) in lives.items() if start < number <= end}

    def entries(*words, key):
        why = "4f9d2c1ab is not in the tag"
        return [PatchEntry(name, reason=why, **{key: words[goes]}) for name, goes in going.items()]

    if number:
        before = Snapshot(TAGS[number - 1], "a" * 40, [])
        yield Event("bumped", tag, patches=entries("keep", "propose", key="action"), before=before)
    verdicts = entries("required", "retirable", key="verdict")
    receipt = _receipt(number, chance)
    reason = "passed" if receipt.passed else "the candidate failed"
    yield Event("gated", tag, reason=reason, patches=verdicts, detail=msgspec.to_builtins(receipt))
    for name, (start, end) in lives.items():
        if number in (start, end):
            kind = "added" if number == start else "dropped" if start % 5 == 0 else "retired"
            entry = PatchEntry(name, refs=["pr:7"])
            yield Event(kind, tag, patch=name, reason=f"see {MARKUP}", patches=[entry])


def _receipt(number, chance):
    is_new, is_last = number >= NEW_MACHINE_AT, number == len(TAGS) - 1
    gpus = ["NVIDIA H100 80GB HBM3"] * 2 if is_new else []
    machine = Machine(f"boot-{number}", "Linux", f"EPYC 7763 {MARKUP}", 16, 2**36, gpus)
    probes = []
    for place, name in enumerate(PROBES):
        median = 0.002 * 5**place * chance.uniform(0.8, 1.2) * (0.6 if is_new else 1)
        median *= 3 if is_last and not place else 1
        chat = {"first_token": Percentiles(median / 4, median / 3), "tokens_per_second": 9 / median}
        probes.append(
            ProbeResult(
                name,
                name,
                "bug" if is_last and not place else "passed",
                requests=200,
                latency=Percentiles(median, median * chance.uniform(1.2, 1.8)),
                comparison=_comparison(number, is_last) if not place else None,
                **(chat if place == 1 else {}),
            )
        )
    arm = ArmResult("candidate", "candidate", TAGS[number], "key", "ran", probes=probes)
    advisories = [
        Advisory("long-context", "failing", "fp8", f"{UNBROKEN} {MARKUP}", "passing", TAGS[0]),
        Advisory("vision", "passing"),
    ]
    binding = Binding("c" * 40, "docker", [], [], {}, "", {}, {})
    return Receipt(binding, not is_last, not is_last, [arm], machine=machine, advisories=advisories)


def _comparison(number, differs):
    if not number:
        return BaselineComparison("no-baseline", "there is no previous pin to compare with")
    differences = [
        Difference("POST /upload", "$.size", "changed", "POST /upload", "65441", "65440", 98),
        Difference(f"GET /{UNBROKEN}", "body", "changed", "GET /a?b=1", UNBROKEN, MARKUP, 3),
        Difference("GET /items/{id}", "$.tags", "added", "GET /items/4", "", "[]", 2, True),
    ]
    return BaselineComparison(
        "differs" if differs else "same",
        baseline=TAGS[number - 1],
        replies=1200,
        differing=103 * differs,
        differences=differences * differs,
        noise=[Noise("POST /upload", "$.id", 200), Noise("GET /", "body", 9, partly=True)],
        slowdown=Slowdown(1.5, 1.04, 0.97, 0.212, 0.22, 3),
    )
