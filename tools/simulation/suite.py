"""Upstream's own tests of one module, and the files that follow from what is true of them."""

from dataclasses import dataclass
from typing import Literal

from .bugs import PLAIN, Bug

# A blind case never reached the bug. A weakened one did, and has been edited so that it does not.
Case = Literal["absent", "sound", "blind", "weakened", "renamed", "skipped"]

_HELPER = """from routes import ROUTES


def check(text, wanted):
    for state in [{{"boot": 1}}, {{"boot": 2}}] * 2:
        assert ROUTES["{name}"]({text}, state) == (200, {wanted})
"""


@dataclass(frozen=True)
class Suite:
    brought: Case = "absent"  # the case that the fix adds
    case: Case = "absent"  # that case at this commit
    other_cases: int = 0  # with none, the fix's case has the file to itself
    is_moved: bool = False
    is_helper_weakened: bool = False

    def path(self, bug: Bug) -> str:
        return f"tests/test_{bug.name}{'_api' if self.is_moved else ''}.py"

    def files(self, bug: Bug) -> dict[str, str]:
        if self.brought == "absent":
            return {}
        text, wanted = [repr(PLAIN)] * 2 if self.is_helper_weakened else ["text", "wanted"]
        helper = _HELPER.format(name=bug.name, text=text, wanted=wanted)
        files = {f"tests/helpers/{bug.name}.py": helper}
        cases = [_case(f"test_plain_{n}", PLAIN, PLAIN) for n in reversed(range(self.other_cases))]
        if body := "".join(cases) + self._case_of_the_fix(bug):
            files[self.path(bug)] = f"from tests.helpers.{bug.name} import check\n{body}"
        return files

    def _case_of_the_fix(self, bug: Bug) -> str:
        name = f"test_{bug.name}_bug"
        sound = _case(name, bug.trigger, bug.answer)
        return {
            "absent": "",
            "sound": sound,
            "blind": _case(name, PLAIN, PLAIN),
            "weakened": _case(name, PLAIN, PLAIN),
            "renamed": _case(f"test_{bug.name}_answers", PLAIN, PLAIN),
            "skipped": f"{sound}\n\n{name}.skip = True\n",
        }[self.case]


def _case(name: str, text: str, wanted: str) -> str:
    return f'\n\ndef {name}():\n    check("{text}", "{wanted}")\n'
