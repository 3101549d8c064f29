"""What `fork add` says about the tests or the probe that will guard the new patch."""

import json
import re

from fork.formats.report import Block, Excerpt
from fork.operations.add import Added
from fork.series.guards.runners import UNKNOWN


def guard_advice(added: Added) -> tuple[list[Block], str]:
    """What `add` shows, and the next step."""
    tests = added.guards.tests
    if added.guards.runs_tests:
        guarded = Excerpt("The fix's own tests will guard it:", tests)
        return [guarded], "`fork gate`, to see them fail without the patch"
    probe = Excerpt("A probe to start from, for `gate.probes` in fork.yaml:", starting_probe(added))
    if not tests:
        return [probe], "make the probe show the bug, then `fork gate`"
    brought = Excerpt("The fix brings tests, but `gate.tests` is not set:", tests)
    setting = Excerpt("To run them, put this under `gate`:", (added.runner or UNKNOWN).yaml)
    return [brought, setting, probe], "set `gate.tests` or write the probe, then `fork gate`"


def starting_probe(added: Added) -> list[str]:
    name = str(added.event.patch)
    words = [word for word in re.findall(r"[A-Za-z0-9]+", name) if not word.isdigit()]
    request = ["  http:", "    path: /the/request/that/fails", "    expect: {status: 200}"]
    return [
        f"- name: {'-'.join(word for word in words[:4] if word != 'patch') or 'fix'}",
        f"  guards: {json.dumps(name, ensure_ascii=False)}",
        '  # signature: "what the bug prints"',
        *(request if added.has_server else ["  command: [the, command, that, fails]"]),
    ]
