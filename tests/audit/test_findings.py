"""What `fork audit` reports, and what it keeps quiet about."""

import shlex

from tests.audit.conftest import PATCH
from tests.history.story import BUGGY, GUARD, LIMIT, SOURCE, back, made_by, merge, revert, switch
from tests.support.cli import loaded_by

REPAIR = ("if not body:", "if not body.strip():")
CVE = "CVE-2026-1234"


def pick(upstream, commit):
    return made_by(upstream, "cherry-pick", commit)


def test_follow_ups_are_found_by_content_or_message_and_the_commands_settle_them(ours):
    ours.change("Lift the limit", LIMIT)
    helper = {"server/blank.py": "def is_blank(text):\n    return text.isspace()\n"}
    silent = ours.change("Handle more", ("not body:", "not body or is_blank(body):"), files=helper)
    second = ours.change("More", ("isspace()", "strip() == b''"), path="server/blank.py")
    said = ours.upstream.commit("Raise it\n\nFollow-up to #12.", {"server/util.py": "LIMIT = 2\n"})
    ours.upstream.commit(f"Document it\n\nFixes: {ours.fix}", {"docs/a.md": "Bodies\n"})
    ours.carry()
    assert ours.findings() == [("followup", commit) for commit in (silent, second, said)]
    for command in ("status", "check"):
        assert f"`fork add {silent[:9]}`" in ours.run(command).out
    assert "all is well" not in ours.run("check").out
    assert silent[:9] in ours.run("bump", "v1.0.0", "--format", "markdown").out
    assert not [name for name in loaded_by(ours.folder, "bump", "v1.0.0") if "audit" in name]

    for finding in ours.run("audit", "--json", expect=1).json["findings"]:
        ours.run(*shlex.split(finding["command"])[1:])
    assert ours.findings() == []
    assert "all is well" in ours.run("check").out


def test_the_fix_is_followed_through_upkeep_which_is_no_finding(ours):
    upstream, source = ours.upstream, ours.upstream.path / SOURCE
    ours.change(
        "Style", ('ValueError("empty body")', "ValueError(\n            'empty body',\n        )")
    )
    ours.change("Fix types of #12", ("read(request):", "read(request: Request) -> dict:"))
    upstream.commit(
        "Fix a name",
        {SOURCE: source.read_text().replace("body", "data").replace("empty data", "empty body")},
    )
    ours.change("Rename for the new library", ("receive()", "recv()"))
    ours.change("Add a function", ("def write(", "def ping():\n    return 1\n\n\ndef write("))
    start, rest = source.read_text().split("def ping")
    upstream.commit("Split", {SOURCE: "def ping" + rest, "server/reading.py": start})
    upstream.git("mv", "server/reading.py", "server/bodies.py")
    upstream.commit("Shorter")
    ours.carry()
    assert ours.findings() == []
    repair = ours.change("Blanks", ("not data:", "not data.strip():"), path="server/bodies.py")
    assert ours.findings() == [("followup", repair)]


def test_the_place_of_a_deletion_moves_up_with_the_lines_just_above_it(ours):
    path, steps = "server/steps.py", [f"    step_{n}()\n" for n in range(10)]
    ours.upstream.commit("Steps", {path: "def run():\n" + "".join(steps)}, tag="v1.1.0")
    ours.fix = ours.change("Skip the last", (steps[9], ""), path=path)
    fewer = ours.change("Skip more", ("".join(steps[3:9]), ""), path=path)
    beside = ours.change("Be quick", ("step_2()", "step_2(quick=True)"), path=path)
    ours.carry(tag="v1.1.0")
    assert ours.findings() == [("followup", fewer), ("followup", beside)]


def test_in_a_list_of_dependencies_only_the_fixs_own_line_counts(ours):
    path = "requirements/base.txt"
    ours.upstream.commit("Pin", {path: "anyio==1.0\nidna==2.0\nyarl==3.0\n"}, tag="v1.1.0")
    ours.fix = ours.change("Bump idna", ("idna==2.0", "idna==2.1"), path=path)
    ours.change("Bump yarl", ("yarl==3.0", "yarl==3.1"), path=path)
    again = ours.change("Take idna's repair", ("idna==2.1", "idna==2.1.1"), path=path)
    ours.carry(tag="v1.1.0")
    assert ours.findings() == [("followup", again)]


def test_a_follow_up_is_found_behind_merges_and_not_once_it_is_taken_back(ours):
    upstream = ours.upstream
    mistake = ours.change("Be stricter", ("not body:", "len(body) < 9:"))
    revert(upstream, mistake)
    ours.carry()
    assert ours.findings() == []
    switch(upstream, "topic", "main")
    repair = ours.change("Blanks", REPAIR)
    switch(upstream, "main")
    ours.change("Lift the limit", LIMIT)
    assert ours.findings() == [], "a topic branch is not upstream's word"
    merge(upstream, "topic", message="Merge pull request #13 from a/topic\n\nFollow-up to #12")
    assert ours.findings() == [("followup", repair)]
    for watched in (repair[:9], "pr:13"):
        ours.carry(f"{ours.fix} watch={watched}")
        assert ours.findings() == []


def test_a_revert_is_reported_until_the_fix_is_back_as_it_was(ours):
    silent = ours.change("Tidy up", back(GUARD))
    ours.carry()
    [finding] = ours.run("audit", "--json", expect=1).json["findings"]
    assert (finding["kind"], finding["patch"], finding["commit"]) == ("reverted", PATCH, silent)
    assert finding["command"].startswith(f"fork drop {PATCH} --reason")
    ours.change("Try again", GUARD)
    assert ours.findings() == []


def test_a_fix_that_came_back_changed_is_cut_again(ours):
    revert(ours.upstream, ours.fix)
    reland = ours.change(
        "Reland", GUARD, ("    return message", "    check(message)\n    return message")
    )
    ours.carry()
    [finding] = ours.run("audit", "--json", expect=1).json["findings"]
    assert finding["command"] == f"fork add {reland[:9]} --update {PATCH}"
    ours.run(*finding["command"].split()[1:])
    assert ours.findings() == []


def test_a_patch_that_puts_back_what_the_pin_has_taken_out_should_go(ours):
    ours.fix = ours.change("Lift the limit and drain", LIMIT, ("flush()", "drain(all=True)"))
    better = ours.change("Be exact", back(LIMIT), ("[:limit]", "[: limit * 400]"), tag="v1.1.0")
    ours.carry()
    assert ours.findings() == [("followup", better)]
    [finding] = ours.run("status", "v1.1.0", "--json", expect=None).json["findings"]
    assert (finding["kind"], finding["commit"]) == ("reverted", better)
    assert finding["command"].startswith("fork drop")


def test_a_vast_follow_up_is_reported_and_said_not_to_be_followed(ours):
    table = {"server/table.py": "".join(f"ROW_{n} = row({n})\n" for n in range(1100))}
    vast = ours.upstream.commit(f"Remake the table\n\nFixes: {ours.fix}", table)
    ours.change("Mend a row", ("row(5)", "row(6)"), path="server/table.py")
    ours.carry()
    assert ours.findings() == [("followup", vast)]
    assert "too large to follow" in ours.run("audit", expect=1).out


def test_a_patch_that_holds_its_follow_up_lacks_nothing(ours):
    repair = ours.change("Blanks", REPAIR)
    ours.carry()
    (ours.folder / "patches" / PATCH).write_bytes(ours.upstream.git_bytes("diff", "v1.0.0", repair))
    assert ours.findings() == []


def test_the_pins_line_and_main_are_judged_and_no_other(ours):
    upstream = ours.upstream
    on_main = ours.change("Blanks", REPAIR)
    switch(upstream, "release-0.9", "v1.0.0")
    revert(upstream, pick(upstream, ours.fix))
    switch(upstream, "1.0", "v1.0.0")
    upstream.commit("Release", {"VERSION": "1.0.1\n"}, tag="v1.0.1")
    pick(upstream, ours.fix)
    copy = pick(upstream, on_main)
    own = ours.change("Old clients", ("ValueError(", "OSError("))
    switch(upstream, "main")
    later = ours.change("Parse late", ("json.loads(body)", "json.loads(body, strict=False)"))
    ours.carry(tag="v1.0.1")
    assert ours.findings() == [("followup", commit) for commit in (copy, own, later)]
    assert ours.run("audit", "--json", expect=1).json["lines"] == ["1.0", "main"]

    for refs in (on_main, "none"):  # by the map, and by content alone
        ours.carry(tag="v1.0.1", more={"0002.patch": (upstream.patch(on_main), refs)})
        assert {commit for _, commit in ours.findings()} == {own, later}


def test_a_follow_up_that_the_pin_has_as_a_pick_is_no_finding(ours):
    upstream = ours.upstream
    said = upstream.commit(f"Raise it\n\nFixes: {ours.fix[:12]}", {"server/util.py": "LIMIT = 2\n"})
    switch(upstream, "stable", "v1.0.0")
    upstream.commit("Another limit", {"server/util.py": "LIMIT = 2\n"}, tag="v1.0.1")
    ours.carry()
    assert ours.findings() == [("followup", said)]
    ours.carry(tag="v1.0.1")
    assert ours.findings() == []


def test_first_tag_is_the_nearest_upgrade(ours):
    upstream = ours.upstream
    upstream.git("tag", "v1.2.0")
    switch(upstream, "1.0", "v1.0.0")
    upstream.commit("Prepare", {"VERSION": "1.0.1\n"})
    pick(upstream, ours.fix)
    upstream.git("tag", "v1.0.1")
    ours.carry()
    assert ours.run("status", "--json").json["patches"][0]["first_tag"] == "v1.0.1"


def test_a_pull_request_that_changed_before_its_merge_is_outdated(ours):
    upstream = ours.upstream
    upstream.git("update-ref", "refs/pull/12/head", ours.fix)
    ours.carry("pr:12")
    assert ours.findings() == []
    upstream.git("reset", "-q", "--hard", "v1.0.0")
    merged = ours.change("Refuse empty bodies (#12)", GUARD, REPAIR)
    upstream.git("update-ref", "refs/pull/12/head", merged)
    upstream.git("update-ref", "refs/pull/11/head", ours.fix)
    for refs in ("pr:12", ours.fix):
        ours.carry(refs)
        assert ours.findings() == [("outdated", merged)]
    upstream.git("tag", "v1.1.0")
    assert ours.run("status", "v1.1.0", "--json").json["findings"] == []


def test_security_commits_are_listed_once_and_fail_nothing(ours):
    upstream = ours.upstream
    named = ours.change(f"Lift the limit ({CVE.lower()})", LIMIT)
    notes = {"CHANGES.rst": "Changes\n\n- Drain. :ghsa:`2222-3333-cccc`\n"}
    noted = ours.change("Drain", ("queue.flush()", "queue.drain()"), files=notes)
    upstream.commit("Bump a test tool for CVE-2026-9999", {"tests/requirements.txt": "a==2\n"})
    ours.carry()
    assert [
        (each["kind"], each["patch"], each["commit"], each["ids"])
        for each in ours.run("audit", "--json").json["findings"]
    ] == [("security", None, named, [CVE]), ("security", None, noted, ["GHSA-2222-3333-cccc"])]
    ours.carry(f"{ours.fix} watch=GHSA-2222-3333-CCCC")
    assert ours.findings() == [("security", named)]
    ours.carry(f"{ours.fix} fixes={CVE}")
    assert ours.findings() == [("followup", named), ("security", noted)]


def test_what_could_not_be_told_is_said_and_fetches_are_few(ours):
    text, chain = BUGGY.replace(*GUARD), []
    for n in range(6):  # each repairs the one before it, in a file of its own
        files = {f"server/step{n}.py": f"STEP_{n} = first({n})\n"}
        files |= (
            {f"server/step{n - 1}.py": f"STEP_{n - 1} = second({n}, 1)\n"}
            if n
            else {SOURCE: text.replace(*REPAIR)}
        )
        chain.append(("followup", ours.upstream.commit("Again", files)))
    ours.carry(url=ours.upstream.url)
    ours.run("map", PATCH, ours.fix)
    ran = ours.run("audit", "--offline", "--json", expect=3)
    assert ran.json["findings"] == [] and ran.json["unknown"][0]["patch"] == PATCH
    assert "could not tell" in ran.err
    ran = ours.run("audit", "--json", expect=1)
    assert ran.err.count("... fetching") <= 5
    assert ours.findings("--offline") == chain

    ours.carry("0123456789abcdef")
    assert "was not found" in ours.run("audit", expect=3).out
    shallow = ours.folder.parent / "shallow"
    ours.upstream.git("clone", "-q", "--depth=1", "--branch=v1.0.0", ours.upstream.url, shallow)
    ours.carry(url=shallow)
    assert "shallow" in ours.run("audit", expect=3).out
    alone = ours.folder.parent / "alone"
    ours.upstream.git("tag", "v1.1.0", ours.fix)
    ours.upstream.git("clone", "-q", "--single-branch", "-b", "v1.1.0", ours.upstream.url, alone)
    ours.carry(url=alone)
    assert "no main branch" in ours.run("audit", expect=3).out
