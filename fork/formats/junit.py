"""A gate as JUnit XML: a suite of verdicts, and a suite for each arm."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from fork.errors import writing
from fork.ledger.events import PatchEntry
from fork.ledger.receipts import CANDIDATE, ArmResult, Receipt, Verdict, in_profile

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_PASSING = (Verdict.REQUIRED, Verdict.RETIRABLE, Verdict.WAIVED)
# These leave the question open, which fails the gate only for a patch that is to be retired.
_OPEN = {Verdict.UNPROBED: "failure", Verdict.INCONCLUSIVE: "error", Verdict.DISPUTED: "skipped"}
_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def write_junit(
    path: Path,
    arms: Sequence[ArmResult],
    receipt: Receipt | None = None,
    patches: Sequence[PatchEntry] = (),
) -> None:
    """It has a failure or an error exactly when the command does not exit 0.

    A whole gate also gives its `receipt`, and its event's `patches` with their verdicts.
    """
    root = Element("testsuites", name="fork gate")
    if receipt is not None:
        _add_verdicts(SubElement(root, "testsuite", name="verdicts"), receipt, patches)
    for arm in arms:
        suite = SubElement(root, "testsuite", name=arm.name, time=str(arm.seconds))
        _add_arm(suite, arm, is_alone=receipt is None)
    for parent in (root, *root):
        parent.set("tests", str(len(parent.findall(".//testcase"))))
        for attribute, tag in _COUNTED.items():
            parent.set(attribute, str(len(parent.findall(f".//{tag}"))))
    indent(root)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _add_verdicts(suite: Element, receipt: Receipt, patches: Sequence[PatchEntry]) -> None:
    proposed = [patch.name for patch in receipt.binding.proposed]
    for patch in patches:
        verdict = Verdict(str(patch.verdict))
        mark = None if verdict in _PASSING else _OPEN.get(verdict, "failure")
        if verdict in _OPEN and patch.name not in proposed:
            mark = "skipped"
        _add_case(suite, patch.name, mark, f"{verdict}: {patch.reason or ''}")
    for failure in receipt.sightings:
        _add_case(suite, f"{failure.probe} on earlier runs", "failure", failure.reason)
    for each in (each for each in receipt.advisories if each.change):
        mark = "skipped" if each.change == "started" else None
        _add_case(suite, f"{each.probe} {each.change} failing", mark, each.news)


def _add_arm(suite: Element, arm: ArmResult, *, is_alone: bool) -> None:
    """Adds an arm's suite. Only the candidate can fail there: other arms are meant to."""
    is_candidate = arm.role == CANDIDATE
    for probe in arm.probes:
        mark = {"xfailed": "skipped", "unclear": "skipped", "passed": None}.get(
            probe.outcome, "failure"
        )
        sent = f"{probe.failures} of {probe.requests} requests failed. " if probe.boots else ""
        said = f"{sent}{probe.reason}".strip() or probe.outcome
        if probe.advisory or probe.profile is not None:
            said = f"{'advisory ' * probe.advisory}{in_profile(probe.name, probe.profile)}: {said}"
        mark = "skipped" if mark and probe.advisory else mark
        case = _add_case(suite, probe.name, mark if is_candidate else None, said)
        case.set("time", str(probe.seconds))
    if arm.faults:
        counts = is_candidate or is_alone or arm.state == "missing" or arm.unprepared
        mark = "error" if arm.state in ("undetermined", "missing") else "failure"
        _add_case(suite, "build and log", mark if counts else "skipped", "\n".join(arm.faults))
    SubElement(suite, "system-out").text = _text("\n".join(arm.log))


def _add_case(suite: Element, name: str, mark: str | None, said: str) -> Element:
    case = SubElement(suite, "testcase", name=_text(name), classname=suite.attrib["name"])
    if mark:
        SubElement(case, mark, message=_text(said)).text = _text(said)
    else:
        SubElement(case, "system-out").text = _text(said)
    return case


def _text(text: str) -> str:
    return _NOT_XML.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
