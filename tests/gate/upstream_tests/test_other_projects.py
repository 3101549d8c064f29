"""Projects that have no server: in Python with a command probe, in JavaScript, and in C."""

import functools
import shutil
import subprocess
import sys

import pytest

from tests.gate.upstream_tests.library import BUG_IS_BACK, ENV, PATCH, TESTS, Library
from tests.support.repo import write_files

CHECK = "import calc, sys; sys.exit(calc.half(3) != 1.5 and 'the half is lost')"


def needs(*programs):
    lacking = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(lacking), reason=f"not installed: {', '.join(lacking)}")


@pytest.mark.parametrize(
    ("script", "signature", "later", "verdict"),
    [
        (CHECK, None, None, "retirable"),
        (CHECK, "half is lost", None, "retirable"),
        (CHECK, "another error", None, "inconclusive"),
        (CHECK, None, BUG_IS_BACK, "still-broken"),
        ("import calc", None, None, "blind"),
        ("import calc, os; calc.half(3) == 1.5 or os.abort()", None, None, "inconclusive"),
    ],
)
def test_a_command_is_judged_by_exit_code_and_signature(
    tmp_path, script, signature, later, verdict
):
    probe = {"name": "half", "guards": "0001", "signature": signature}
    probe["command"] = [sys.executable, "-S", "check.py"]
    fork = Library(tmp_path, later=later, tests=None, env=ENV, probes=[probe])
    write_files(fork.root, {"check.py": script})
    fork("bump", "v2")
    assert fork.verdict(expect=None)[0] == verdict
    fork("retire", expect=0 if verdict == "retirable" else 1)


@functools.cache
def has_junit_reporter():
    ask = ["node", "-e", 'process.exit(+!require("node:test/reporters").junit)']
    return shutil.which("node") and subprocess.run(ask, capture_output=True).returncode == 0


JS_TESTS = """\
const {describe, it} = require("node:test"), assert = require("node:assert");
const {half} = require("../lib/half.js");

describe("even", () => it("halves", () => assert.equal(half(4), 2)));
"""
JS_ODD = 'describe("odd", () => it("halves", () => assert.equal(half(3), 1.5)));\n'
JS_FIX = "exports.half = (n) => (globalThis.round ?? Number)(n / 2);\n"
JS_BUG = "exports.half = (n) => Math.floor(n / 2);\n"


@pytest.mark.skipif("not has_junit_reporter()", reason="needs node 20.8 or later")
@pytest.mark.parametrize("is_back", [False, True])
def test_nodes_own_runner(tmp_path, is_back):
    reporter = ["--test-reporter=junit", "--test-reporter-destination={junit}"]
    fork = Library(
        tmp_path,
        first={
            "lib/half.js": f"require('./quirks.js');\n{JS_BUG}",
            "lib/quirks.js": "",
            "test/half.js": JS_TESTS,
        },
        fix={
            "lib/half.js": f"require('./quirks.js');\n{JS_FIX}",
            "test/half.js": JS_TESTS + JS_ODD,
        },
        later={"lib/quirks.js": "globalThis.round = Math.floor;\n"} if is_back else None,
        tests={"command": ["node", "--test", *reporter, "{tests}"]},
    )
    fork("bump", "v2")
    (row,) = fork.gate(expect=int(is_back)).json["patches"]
    assert row["verdict"] == ("still-broken" if is_back else "retirable")
    assert row["cases"] == ["odd::test::halves"]


@pytest.mark.skipif("not has_junit_reporter()", reason="needs node 20.8 or later")
def test_a_case_of_the_same_name_in_another_file_does_not_stand_in(tmp_path):
    case = JS_TESTS.partition("describe(")[0] + 'it("halves", () => assert.equal(%s));\n'
    seeing = 'require("../lib/old.js");\n' + case % "half(3), 1.5"
    reporter = ["--test-reporter=junit", "--test-reporter-destination={junit}"]
    fork = Library(
        tmp_path,
        first={"lib/half.js": JS_BUG, "lib/old.js": ""},
        fix={"lib/half.js": JS_FIX, "test/a.js": seeing, "test/b.js": case % "half(4), 2"},
        later={"lib/old.js": None},
        tests={"command": ["node", "--test", *reporter, "{tests}"]},
    )
    fork("bump", "v2")
    assert fork.verdict(expect=3)[0] == "inconclusive"


C_PROJECT = {
    "Makefile": "tool: main.o limit.o slow.o\n\tcc -o $@ $^\n"
    '%.o: %.c\n\techo $< >>"$$COMPILED"; cc -MMD -c $<\n-include *.d\n',
    "main.c": "int limit(void);\nint main(void) { return limit() != 8; }\n",
    "limit.c": '#include "limit.h"\nint limit(void) { return LIMIT; }\n',
    "limit.h": "#define LIMIT 7\n",
    "slow.c": "int slow;\n",
}
C_PROBE = {"name": "limit", "guards": "0001", "command": ["./tool"]}


@needs("make", "cc")
@pytest.mark.parametrize(("incremental", "slow", "limit"), [(False, 3, 3), (True, 1, 2)])
def test_an_incremental_build_compiles_what_differs(tmp_path, incremental, slow, limit):
    fork = Library(
        tmp_path,
        first=C_PROJECT,
        fix={"limit.h": "#define LIMIT 8\n"},
        tests=None,
        build=["make"],
        incremental=incremental,
        env={"COMPILED": str(tmp_path / "compiled")},
        probes=[C_PROBE],
    )
    fork("bump", "v2")
    assert fork.gate().verdicts == {PATCH: "retirable"}
    compiled = (tmp_path / "compiled").read_text().split()
    assert (compiled.count("slow.c"), compiled.count("limit.c")) == (slow, limit)


@needs("make", "cc")
@pytest.mark.parametrize(
    "here",
    [
        'test ! -e where -o "$(cat where)" = "$(pwd | cksum)" && pwd | cksum >where && make',
        'test -e where || pwd >where; make && { cp tool "$(cat where)/" || true; }',
    ],
    ids=["refuses a copy", "writes to the original"],
)
def test_a_build_that_cannot_be_moved_is_made_afresh(tmp_path, here):
    settings = {"build": ["sh", "-c", here], "env": {"COMPILED": "/dev/null"}, "probes": [C_PROBE]}
    fix = {"limit.h": "#define LIMIT 8\n"}
    fork = Library(tmp_path, first=C_PROJECT, fix=fix, tests=None, incremental=True, **settings)
    fork("bump", "v2")
    assert fork.gate("--jobs=1").verdicts == {PATCH: "retirable"}


def test_a_runner_that_compiles_need_read_the_sources_only_once(tmp_path):
    compiling = ["sh", "-c", 'test -d built || cp -r src built; exec "$@"', "sh"]
    tests = {"command": compiling + TESTS["command"], "env": ENV | {"PYTHONPATH": "{tree}/built"}}
    fork = Library(tmp_path, tests=tests)
    fork("bump", "v2")
    assert fork.verdict()[0] == "retirable"
