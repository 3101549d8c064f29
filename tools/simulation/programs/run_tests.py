"""A test runner that starts quickly: `run_tests.py REPORT FILE...`. It writes JUnit XML."""

import sys


def outcome(case: object) -> str:
    if not callable(case) or getattr(case, "skip", False):
        return '<skipped message="flaky"/>'
    try:
        case()
    except Exception as error:
        return f'<failure message="{type(error).__name__}"/>'
    return ""


def main() -> None:
    report, *files = sys.argv[1:]
    sys.path.insert(0, "")
    rows = []
    for file in files:
        module = file.removesuffix(".py").replace("/", ".")
        try:
            cases = vars(__import__(module, fromlist=["*"]))
        except ImportError as error:
            rows.append(f'<testcase name="{module}"><error message="{error}"/></testcase>')
            continue
        for name in (name for name in cases if name.startswith("test_")):
            said = outcome(cases[name])
            rows.append(f'<testcase classname="{module}" name="{name}">{said}</testcase>')
    with open(report, "w") as written:  # noqa: PTH123 - pathlib is slow to import
        written.write(f"<testsuite>{''.join(rows)}</testsuite>")
    sys.exit(any("<failure" in row or "<error" in row for row in rows))


if __name__ == "__main__":
    main()
