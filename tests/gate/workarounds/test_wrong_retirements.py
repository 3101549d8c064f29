"""Each way in which a gate could seem to have left a workaround out, and not have."""

import subprocess

import pytest

from fork.gate.config.arguments import with_arguments
from fork.gate.config.gate import read_gate
from fork.gate.config.named_files import of_compose
from fork.gate.plan.unused_lines import out_of_reach
from fork.ledger.ledger import Ledger
from fork.overlay.overlay import Overlay
from fork.overlay.workaround_lines import as_proposed
from tests.gate.shop import NAME, PRICE, general_probe
from tests.gate.workarounds.forms import (
    COMMAND,
    FORMS,
    amend,
    entry,
    rows,
    with_workaround,
)
from tests.support.repo import write_files

OFF = {"env": {"FEATURE": "off"}}
IN_ENV_FILE = {"lines": {"file": "app.env", "text": "FEATURE=off"}}
ENV_LINE = {"lines": {"file": "Dockerfile", "text": "ENV FEATURE=off"}}


@pytest.mark.parametrize(
    ("form", "gate", "dockerfile", "clash"),
    [
        ("env", OFF, "", "`gate` also sets FEATURE"),
        ("env", {"env": {"FEATURE": "${X}"}}, "", "`gate` also sets FEATURE"),
        ("env", {"env": {"FEATURE": "on"}}, "", None),
        ("env", {"command": ["env", "FEATURE=off", *COMMAND]}, "", "also sets FEATURE"),
        ("env", {"until": {"v1": {"env": {"FEATURE": "on"}}}}, "", "`gate.until.v1` also sets"),
        ("env", {"profiles": {"p": OFF}}, "", "`gate.profiles.p` also sets"),
        ("env", {"profiles": {"p": {"env": {"FEATURE": "on"}}}}, "", None),
        ("env", {}, "env FEATURE off", "Dockerfile also sets FEATURE"),
        (ENV_LINE, OFF, "ENV FEATURE=off", "`gate` also sets FEATURE"),
        (ENV_LINE | OFF, {}, "ENV FEATURE=off", None),
        ("args", {"command": [*COMMAND, "--no-feature"]}, "", "also sets --no-feature"),
        ("args", {}, 'ENTRYPOINT ["shop", "--no-feature"]', "Dockerfile also sets --no-feature"),
        ({"args": ["-n", "1"]}, {"command": ["sh", "-c", "x {port} -n=1"]}, "", "also sets -n 1"),
        ({"args": ["-n", "1"]}, {"command": [*COMMAND, "-n", "2"]}, "", None),
        ("args", {"command": ["sh", "-c", "x {port} | tee"]}, "", "would ignore --no-feature"),
    ],
)
def test_what_is_also_set_elsewhere_stops_the_gate(make_fork, shop, form, gate, dockerfile, clash):
    fork = with_workaround(make_fork, shop, form, **gate)
    write_files(fork.root, {"Dockerfile": f"FROM shop\n{dockerfile}\n"})
    fork.edit("fork.yaml", "gate:", "image: {name: shop}\ngate:")
    ran = fork("gate", "--plan", expect=2 if clash else 0)
    assert (clash or "candidate") in ran.text


@pytest.mark.parametrize(
    ("form", "service", "gate_env", "clash"),
    [
        ("env", "environment: {FEATURE: 'off'}", {}, "compose.yaml also sets FEATURE"),
        ("env", "environment:\n    - FEATURE", {}, "compose.yaml also sets FEATURE"),
        ("env", "env_file: app.env", {}, "app.env also sets FEATURE"),
        ("env", "environment: [FEATURE=on]  # not FEATURE=off", {}, None),
        ("args", "command: [shop, --no-feature]", {}, "compose.yaml also sets --no-feature"),
        (IN_ENV_FILE, "env_file: app.env", {"FEATURE": "off"}, "`gate` also sets FEATURE"),
        (IN_ENV_FILE, "env_file: app.env", {}, None),
    ],
)
def test_what_compose_sets_counts_too(make_fork, shop, form, service, gate_env, clash):
    stack = {"file": "compose.yaml", "service": "app"}
    fork = with_workaround(make_fork, shop, form, runtime="docker", compose=stack, env=gate_env)
    fork.edit("fork.yaml", "gate:", "image: {name: shop, args: {TAG: '{tag}'}}\ngate:")
    files = {"Dockerfile": "FROM shop\n", "app.env": "FEATURE=off\n"}
    write_files(fork.root, files | {"compose.yaml": f"services:\n  app:\n    {service}\n"})
    ran = fork("gate", "--plan", expect=2 if clash else 0)
    assert (clash or "minus-spare") in ran.text


@pytest.mark.parametrize(
    ("text", "is_idle"), [("restart: always", True), ("user: gpu", True), ("user: app", False)]
)
def test_lines_of_a_compose_file_that_no_launch_has(make_fork, shop, text, is_idle):
    stack, lines = (
        {"file": "compose.yaml", "service": "app"},
        {"file": "compose.yaml", "text": text},
    )
    fork = with_workaround(make_fork, shop, {"lines": lines}, runtime="docker", compose=stack)
    fork.edit("fork.yaml", "gate:", "image: {name: shop, args: {TAG: '{tag}'}}\ngate:")
    app = "  app:\n    build: .\n    restart: always\n    user: app\n"
    other = "  big:\n    image: big\n    profiles: [gpu]\n    user: gpu\n"
    write_files(
        fork.root, {"Dockerfile": "FROM shop\n", "compose.yaml": f"services:\n{app}{other}"}
    )
    assert ("minus-spare" not in fork("gate", "--list-arms").text) == is_idle


def test_what_a_proposals_lines_mount_is_no_part_of_the_receipt(make_fork, shop):
    """Or the receipt would go stale as they retire, and nothing could be promoted."""
    mount, stack = "- ./shop.conf:/c:ro", {"file": "compose.yaml", "service": "app"}
    form = {"lines": {"file": "compose.yaml", "text": mount}, "retiring": True}
    fork = with_workaround(make_fork, shop, form, compose=stack)
    write_files(fork.root, {"compose.yaml": f"services:\n  app:\n    volumes:\n    {mount}\n"})
    overlay = Overlay(fork.root)
    assert "shop.conf" in of_compose(overlay)
    assert "shop.conf" not in of_compose(overlay.with_files(as_proposed(overlay)))


def test_two_workarounds_cannot_share_a_setting_a_line_or_a_name(make_fork, shop):
    fork = with_workaround(make_fork, shop, "lines", patches=[NAME])
    amend(fork, **OFF)
    amend(fork, "twin", **entry(shop, "lines", **OFF))
    text = fork("check", expect=1).text
    assert "line 2 of shop.conf belongs to both spare and twin" in text
    assert "the workaround twin also sets FEATURE" in text
    fork.edit("fork.yaml", "  twin:", f"  {NAME}:")
    fork.refuses("status", saying="has the name of a patch", expect=2)


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ("feature = off # edited\n", "does not hold the lines of spare"),
        ("feature = off\nfeature = off\n", "more than once, at 1 and 2"),
        (None, "does not exist"),
        ("set a \\\r\n  # why\r\n  feature = off\r\nuser app\r\n", "command, at shop.conf:3"),
    ],
)
def test_lines_that_cannot_be_taken_out(make_fork, shop, settings, problem):
    fork = with_workaround(make_fork, shop, "lines")
    write_files(fork.root, {"shop.conf": settings})
    assert problem in fork("check", expect=1).text
    assert rows(fork("bump", "v2", "--json"))["spare"]["action"] == "review"
    fork("bump", "v2", "--propose", "spare")
    fork.refuses("gate", saying=problem)


@pytest.mark.parametrize(
    ("text", "is_torn"),
    [
        ("RUN a \\", True),
        ("b \\", False),
        ("c", True),
        ("RUN a \\\nb \\\nc", False),
        ("USER x", False),
    ],
)
def test_no_command_is_left_to_swallow_the_next(make_fork, shop, text, is_torn):
    fork = with_workaround(make_fork, shop, {"lines": {"file": "build", "text": text}})
    write_files(fork.root, {"build": "RUN a \\\n  b \\\n  c\n# not \\\nUSER x\n"})
    ran = fork("drop", "spare", "--reason=unused", expect=int(is_torn))
    assert ("at the edge of a longer command" in ran.text) == is_torn


@pytest.mark.parametrize(
    ("file", "volume", "is_shared"),
    [
        ("conf/a", "./conf:/c", True),
        ("conf/a", "{overlay}:/c:ro", True),
        ("../conf/a", "../conf:/c:ro", True),
        ("conf/a", "./conf:/c:ro", False),
        ("conf/a", "./conf/a:/c", False),
        ("conf/a", "conf:/c", False),
    ],
)
def test_a_volume_may_not_bring_back_what_the_image_lacks(make_fork, shop, file, volume, is_shared):
    lines = {"lines": {"file": file, "text": "off"}}
    fork = with_workaround(make_fork, shop, lines, runtime="docker", volumes=[volume])
    image = "image: {name: shop, context: .., args: {TAG: '{tag}'}}"
    fork.edit("fork.yaml", "gate:", f"{image}\ngate:")
    write_files(fork.root, {"Dockerfile": "FROM shop\nCOPY . /app\n", file: "off\n"})
    subprocess.run(["git", "init", "-q", fork.root.parent], check=True)
    assert ("minus-spare" not in fork("gate", "--list-arms").text) == is_shared


def test_not_even_a_waiver_retires_lines_that_no_arm_uses(make_fork, shop):
    unused = {"lines": {"file": "deploy.yaml", "text": "feature: off"}}
    fork = with_workaround(make_fork, shop, unused, general_probe(), waivers={"spare": "no GPU"})
    write_files(fork.root, {"deploy.yaml": "feature: off\n"})
    assert "no arm can leave it out" in fork("check").text
    fork("bump", "v2")
    assert fork.gate(expect=3).verdicts == {"spare": "inconclusive"}
    fork.refuses("retire", saying="no arm can leave it out")


def test_a_variable_of_the_users_shell_does_not_reach_the_arms(make_fork, shop, monkeypatch):
    monkeypatch.setenv("FEATURE", "off")
    fork = with_workaround(make_fork, shop, "env")
    fork("bump", "v2.1")
    assert fork.gate(expect=1).verdicts == {"spare": "still-broken"}
    fork.refuses("retire", saying="still-broken")


def test_it_waits_for_every_change_and_an_edit_is_judged_anew(make_fork, shop):
    fork = with_workaround(make_fork, shop, "env")
    landed, both = shop.patches[PRICE][1], [fix for _, fix in shop.patches.values()]
    amend(fork, until=both)
    assert rows(fork("status", "v2", "--json"))["spare"]["action"] == "keep"
    amend(fork, until=landed)
    fork("bump", "v2")

    amend(fork, env={"UNRELATED": "1"})
    assert fork.gate(expect=3).verdicts == {"spare": "inconclusive"}
    amend(fork, **OFF)
    assert fork.gate().verdicts == {"spare": "retirable"}
    amend(fork, **FORMS["args"])
    fork.refuses("retire", saying="spare changed")
    amend(fork, args=[], until=both)
    fork.refuses("retire", saying="cannot be retired")
    amend(fork, until=landed, reason="in other words")
    fork("retire")


def test_a_control_of_one_variable_is_not_taken_for_anothers(make_fork, shop):
    fork = with_workaround(make_fork, shop, "env", env={"WORD": "x"})
    fork.gate()
    fork.configure(env={"WEATHER": str(fork.weather), "FEATURE": "off"})
    amend(fork, env={"WORD": "x"})
    fork("bump", "v2")
    assert fork.gate(expect=1).verdicts == {"spare": "blind"}


@pytest.mark.parametrize(
    ("command", "wanted"),
    [
        (["serve", "-c", "x.conf"], ["serve", "-c", "x.conf", "-a", "b c"]),
        (["bash", "run.sh", "-c", "x"], ["bash", "run.sh", "-c", "x", "-a", "b c"]),
        (["/bin/sh", "-c", "serve 'a|b'\n"], ["/bin/sh", "-c", "serve 'a|b' -a 'b c'"]),
        (["bash", "-ec", "cd x && serve 2>&1"], ["bash", "-ec", "cd x && serve 2>&1 -a 'b c'"]),
        (["sh", "-c", "a; exec serve"], ["sh", "-c", "a; exec serve -a 'b c'"]),
        (["sh", "-c", 'serve "$@" | tee'], ["sh", "-c", 'serve "$@" | tee', "sh", "-a", "b c"]),
        (["bash", "-o", "pipefail", "-c", "serve | tee"], None),
        (["sh", "-c", "serve; clean"], None),
        (["sh", "-c", "serve # note"], None),
    ],
)
def test_arguments_reach_the_server_or_are_refused(command, wanted):
    assert with_arguments(command, ["-a", "b c"]) == wanted


@pytest.mark.parametrize(
    ("dockerfile", "file", "text", "is_idle"),
    [
        ("FROM a AS gpu\nRUN hold\nFROM a", "Dockerfile", "RUN hold", True),
        ("FROM a AS gpu\nRUN hold\nFROM gpu", "Dockerfile", "RUN hold", False),
        ("FROM a\nRUN hold\nFROM a\nCOPY --from=0 /x /x", "Dockerfile", "RUN hold", False),
        ("ARG S=gpu\nFROM a AS gpu\nRUN hold\nFROM $S", "Dockerfile", "RUN hold", False),
        ("FROM a\nENV X=off\nENV X=on", "Dockerfile", "ENV X=off", True),
        ("FROM a\nENV X=off\nRUN make\nENV X=on", "Dockerfile", "ENV X=off", False),
        ("FROM a\nENV X=off\nWORKDIR /$X\nENV X=on", "Dockerfile", "ENV X=off", False),
        (
            "FROM a AS b\nENV X=on Y=1\nFROM a\nCOPY --from=b / /\nENV X=on",
            "Dockerfile",
            "ENV X=on",
            False,
        ),
        ("FROM a\nRUN make\nARG X=1", "Dockerfile", "ARG X=1", True),
        ("FROM a\nENTRYPOINT b\nENTRYPOINT c", "Dockerfile", "ENTRYPOINT b", True),
        ("FROM a\nENTRYPOINT b\nENTRYPOINT c", "Dockerfile", "ENTRYPOINT c", False),
        ("FROM a AS gpu\nCOPY held /\nFROM a", "held", "x==1", True),
        ("FROM a\nCOPY held /", "held", "# x==1", True),
        ("FROM a\nCOPY held /", "held", "# why\nx==1", False),
        ("FROM a\nCOPY held /", "held", "#define X 1", False),
        ("FROM a\nCOPY held /", "held", "//npm.example/:always-auth=true", False),
        ("FROM a\nCOPY chat.jinja /", "chat.jinja", "# Tools", False),
    ],
)
def test_lines_that_leave_the_same_build(make_fork, shop, dockerfile, file, text, is_idle):
    lines = {"lines": {"file": file, "text": text}}
    fork = with_workaround(make_fork, shop, lines, runtime="docker", command=["shop"])
    fork.edit("fork.yaml", "gate:", "image: {name: shop, args: {TAG: '{tag}'}}\ngate:")
    write_files(fork.root, {file: f"{text}\n"} | {"Dockerfile": f"{dockerfile}\n"})
    overlay = Overlay(fork.root)
    assert bool(out_of_reach(read_gate(overlay, Ledger(overlay)))) == is_idle
