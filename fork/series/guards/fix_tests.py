"""Which of the files that a fix touches are tests, and which of those a runner can be given."""

import re
from collections.abc import Iterable, Mapping, Sequence

from fork.git.commits import Change, read_changes, read_commits
from fork.git.files import is_under
from fork.git.repository import Repository

_CODE = r"\.(py|[cm]?[jt]sx?|rs|go|rb|java|kt|cs|c|cc|cpp|cxx|php|exs|lua|pl|t|sh|bats|tcl|swift)$"
_TEST_MODULE = re.compile(rf"(^|/)(test[_-][^/]*|[^/]*[._-](test|spec)|[^/]+Tests?|tests){_CODE}")
# Below the top, `testing` is mostly a library's own help for its users' tests.
_TEST_FOLDER = re.compile(r"(^|/)(tests?|__tests__)/|^(testing|spec)/|(^|/)conftest\.py$")
_SUPPORT = re.compile(
    r"(^|/)_*(conftest|init|setup|common|fixtures?|(test)?data|support|helpers?|utils?)_*[/.]"
)


def is_test_file(path: str, paths: Sequence[str] = ()) -> bool:
    """`paths` is `gate.tests.paths`; without it, the usual names count."""
    if paths:
        return any(is_under(path, prefix) for prefix in paths)
    return bool(_TEST_FOLDER.search(path) or _TEST_MODULE.search(path))


def is_test_module(path: str) -> bool:
    return bool(_TEST_MODULE.search(path))


def is_code(path: str) -> bool:
    return bool(re.search(_CODE, path))


def root_of(test_file: str) -> str:
    """The outermost folder of tests that holds it, with its slash; failing that, its own."""
    found = _TEST_FOLDER.search(test_file)
    return test_file[: test_file.rfind("/", 0, found.end() if found else None) + 1]


def runnable(test_files: Iterable[str]) -> list[str]:
    """The test files that hold cases, as against their data and helpers."""
    files = sorted(test_files)
    code = [path for path in files if is_code(path) and not _SUPPORT.search(path)]
    is_data = re.compile(r"/(fixtures?|(test)?data)/").search
    return [path for path in files if is_test_module(path) and not is_data(path)] or code


def changed_tests(
    repository: Repository, commits: Mapping[str, Sequence[str]], paths: Sequence[str] = ()
) -> dict[str, dict[str, list[Change]]]:
    """For each patch whose `commits` leave a test that can be run: its test files' changes."""
    known = read_commits(repository, {oid for oids in commits.values() for oid in oids})
    changes = read_changes(repository, known.values())
    found = {}
    for patch, oids in commits.items():
        files: dict[str, list[Change]] = {}
        for oid in sorted(oids, key=lambda oid: known[oid].time):
            for path, change in changes[oid].items():
                if is_test_file(path, paths):
                    files.setdefault(path, []).append(change)
        files = {
            path: each for path, each in files.items() if each[-1].new and each[-1].new.is_blob
        }
        if runnable(files):
            found[patch] = files
    return found
