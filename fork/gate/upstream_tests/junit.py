"""Reads a test runner's JUnit XML."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from junitparser import JUnitXml, JUnitXmlError, TestSuite
from junitparser import TestCase as JUnitCase

from fork.ledger.receipts import CaseOutcome


class ReportedCase(NamedTuple):
    name: str
    outcome: CaseOutcome
    message: str
    text: str  # all that the runner said of a failure


class BrokenReport(Exception):
    """Its argument says how."""


def read_cases(report: bytes) -> list[ReportedCase]:
    try:
        root = JUnitXml.fromstring(report)
    except (SyntaxError, ValueError, LookupError, JUnitXmlError) as error:
        raise BrokenReport(f"its report is not JUnit XML ({error})") from None
    if not (cases := list(_cases(root, ()))):
        raise BrokenReport("its report holds no case")
    return cases


def _cases(parent: Any, suites: tuple[str, ...]) -> Iterator[ReportedCase]:
    # By hand, since node puts cases outside any suite, and names a case only within its suite.
    for case in parent.iterchildren(JUnitCase):
        said = next(iter(case.result), None)
        message = (said.message or said.text or "") if said is not None else ""
        name = "::".join(filter(None, (*suites, case.classname, case.name)))
        yield ReportedCase(name, _outcome(case), message, f"{message}\n{said and said.text}")
    for suite in parent.iterchildren(TestSuite):
        yield from _cases(suite, (*suites, suite.name) if suite.name != "pytest" else suites)


def _outcome(case: JUnitCase) -> CaseOutcome:
    """An expected failure is written as skipped, by some runners beside its failure."""
    if case.is_skipped:
        return "skipped"
    return "failed" if case.is_failure else "error" if case.is_error else "passed"
