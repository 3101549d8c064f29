"""What a file is to a backport: code that ships, or something that it can do without."""

import re
from collections.abc import Sequence
from typing import Literal

from fork.history.content.fix import is_note
from fork.series.guards.fix_tests import is_code, is_test_file

FileRole = Literal["code", "test", "docs", "CI", "release notes"]

_TESTS = r"(^|/)(tests|testsuite|__tests__|testdata)/|^(test|testing|t|regress)/|(^|/)src/test/"
_TEST_SETTINGS = r"(^|/)(conftest\.py|pytest(\.\w+)?\.ini|\.coveragerc)$"
# Elsewhere the name does not tell: test_utils.py or django/test/ is a library's help for its users.
_TEST_CASE = (
    rb"(?m)^\s*((async )?def test(?s:.*)(\bassert|pytest\.)"
    rb"|func (Test|Benchmark|Fuzz)|#\[(\w+::)?test|@Test|TEST(_\w)?\("
    rb"|(describe|it|test)\b[ (.]+['\"{]|class \w+\(.*TestCase\):\s+def test)"
)
# Wherever these lie, the program is built from them or reads them.
_SHIPPED = (
    r"^(docs?|man|ci|spec|testing)/([^/]*(?<!_test)\.go)$|^spec/[^/]*\.(ya?ml|json|proto)$"
    r"|^(?!(docs?|tests?|testing|\.\w+)/)(.*/)?(prompts?|templates?)/.*\.(md|rst|html)$"
)
_OTHER_CODE = r"\.(h|hh|hpp|cuh?|pyx|pyi|scala|pm)$"
_DOCS = (
    r"(?i)^(docs?|documentation|man)/|\.(md|rst|adoc|texi|pod)$"
    r"|(^|/)(readme|contributing|history|changelog)(\.txt)?$|^(mkdocs|\.readthedocs)\.ya?ml$"
)
_CI = (
    r"^\.(github|gitlab|circleci|buildkite|ci|azure-pipelines|woodpecker|forgejo)/|^ci/"
    r"|^(\.?(gitlab-ci|travis|appveyor|cirrus|drone|codecov|azure-pipelines|pre-commit-config"
    r"|golangci)\.ya?ml|Jenkinsfile|tox\.ini|noxfile\.py|\.?mypy\.ini|\.flake8)$"
    r"|(^|/)requirements[/_-](ci|dev|docs?|lint|tests?)([_-]\w+)?\.(txt|in)$"
)


def role_of(path: str, data: bytes | None = None, test_paths: Sequence[str] = ()) -> FileRole:
    """`data` is the file, if at hand. `test_paths` is `gate.tests.paths`."""
    if re.search(_SHIPPED, path) and not re.search(r"/(tests|testdata)/", path):
        return "code"
    is_script = "." not in path and (data or b"").startswith(b"#!")  # such as bin/changelog
    if is_note(path) and not is_script:
        return "release notes"
    if re.search(_CI, path):
        return "CI"
    if re.search(f"{_TESTS}|{_TEST_SETTINGS}", path) or (
        test_paths and is_test_file(path, test_paths)
    ):
        return "test"
    is_source = is_code(path) or re.search(_OTHER_CODE, path)
    if is_test_file(path) and (data is None or not is_source or re.search(_TEST_CASE, data)):
        return "test"
    return "docs" if re.search(_DOCS, path) and not is_script else "code"
