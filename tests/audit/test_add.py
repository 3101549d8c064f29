"""Acting on a finding, and security ids, through `fork add`."""

import pytest

from fork.overlay.security_ids import claimed_ids
from tests.audit.conftest import PATCH
from tests.history.story import GUARD, LIMIT, SOURCE, back, made_by, switch
from tests.support.cli import fork
from tests.support.repo import write_files

REPAIR = ("if not body:", "if not body.strip():")
CVE, GHSA = "CVE-2026-1234", "GHSA-2222-3333-cccc"


def mapped(ours):
    return [line.split()[1:] for line in ours.read("upstream.map").splitlines()]


def test_add_warns_says_what_is_carried_and_takes_follow_ups_past_a_conflict(ours):
    first = ours.change("Blanks", REPAIR)
    ours.upstream.commit("Prepare", {"server/util.py": "LIMIT = 5\n"})
    second = ours.upstream.commit("Raise it\n\nFixes #12", {"server/util.py": "LIMIT = 6\n"})
    third = ours.change("Tabs", ("strip()", "strip(BLANKS)"))
    ours.start()
    added = ours.run("add", ours.fix, "--json").json
    assert [each["commit"] for each in added["findings"]] == [first, second, third]
    again = ours.run("add", ours.fix[:8], "--json", expect=1).json
    assert (
        again["carried_as"] == added["patch"]
        and "already in the series" in again["error"]["message"]
    )

    stop = ours.run("add", ours.fix, "--with-followups", expect=4).err
    assert "added before it: 0002" in stop and f"{added['patch']} stays even after --abort" in stop
    write_files(ours.folder / ".fork/conflict", {"server/util.py": "LIMIT = 6\n"})
    ours.run("add", "--continue")
    assert mapped(ours) == [[ours.fix], [first], [second], [third]]
    assert ours.findings() == []


def test_a_bump_leads_out_when_a_follow_up_rewrote_the_fix(ours):
    fix = ours.change("Limits", LIMIT, ("queue.flush()", "queue.flush(force=True)"))
    ours.change("Tidy", ("limit = 4096", "limit = 0x1000"))
    ours.upstream.git("tag", "v1.1.0")
    repair = ours.change("Ask the reply", ("limit = 0x1000", "limit = 10\n    limit += reply.room"))
    ours.upstream.git("tag", "v1.2.0")
    ours.start()
    ours.run("add", fix, "--name", PATCH)
    ours.run("add", repair, expect=4)
    text = (ours.upstream.path / SOURCE).read_text()
    write_files(ours.folder / ".fork/conflict", {SOURCE: text.replace(*back(GUARD))})
    ours.run("add", "--continue")
    assert "`fork audit` tells" in ours.run("bump", "v1.0.0").out

    stop = ours.run("status", "v1.1.0").out
    assert f"resolve it as {repair[:9]} does" in stop and "fork map" not in stop
    assert f"`fork map {PATCH} {fix[:9]} {repair[:9]}`" in ours.run("bump", "v1.2.0", expect=1).out
    ours.run("map", PATCH, fix, repair)
    assert f"`fork map {PATCH} {repair[:9]}`" in ours.run("bump", "v1.2.0", expect=1).out
    ours.run("map", PATCH, repair)
    rows = ours.run("bump", "v1.2.0", "--propose", PATCH, "--json").json["patches"]
    assert [row["action"] for row in rows] == ["propose", "propose"]


def test_update_cuts_a_patch_again_in_its_place(ours):
    upstream = ours.upstream
    upstream.git("reset", "-q", "--hard", "v1.0.0")
    switch(upstream, "topic", "main")
    draft = ours.change("Refuse empty bodies", GUARD, files={"server/extra.py": "EXTRA = 1\n"})
    upstream.git("update-ref", "refs/pull/12/head", draft)
    above = ours.change("Wrap the message", ("return message", "return [message]"))
    switch(upstream, "main")
    ours.start()
    ours.run("add", "pr:12", "--exclude", "server/extra.py", "--reason", "it hurts", "--fixes", CVE)
    ours.run("add", above)
    series = ours.read("series")

    merged = ours.change(
        "Refuse empty bodies (#12)", GUARD, REPAIR, files={"server/extra.py": "EXTRA = 1\n"}
    )
    upstream.git("update-ref", "refs/pull/12/head", merged)
    upstream.git("branch", "-f", "topic", above)
    [finding] = ours.run("audit", "--json", expect=1).json["findings"]
    assert (finding["kind"], finding["command"]) == ("outdated", f"fork add --update {PATCH}")
    assert "--update" in ours.run("add", "pr:12", expect=1).err
    ours.run("add", "--update", "0001")
    patch = ours.read(f"patches/{PATCH}")
    assert "+    if not body.strip():" in patch and "it hurts" in patch and "+EXTRA" not in patch
    assert ours.read("series") == series and mapped(ours)[0] == ["pr:12", f"fixes={CVE}"]
    assert ours.findings() == []
    assert "all is well" in ours.run("check").out


def test_update_keeps_what_would_be_lost_until_told(ours):
    upstream, path = ours.upstream, ours.folder / "patches" / PATCH
    other = upstream.commit("Raise it", {"server/util.py": "LIMIT = 2\n"})
    ours.start()
    ours.run("add", ours.fix, "--name", PATCH)
    assert "shares no file" in ours.run("add", other, "--update", "0001", expect=1).err
    path.write_text(edited := path.read_text().replace('"empty body"', '"call support"'))
    assert "call support" in ours.run("add", "--update", "0001", expect=1).err
    assert path.read_text() == edited
    kept = ours.run("add", "--update", "0001", "--discard-edits", "--json").json["old_text"]
    assert ours.read(kept) == edited and "empty body" in path.read_text()


def test_an_id_is_a_ref_where_upstream_ties_it_to_commits(ours):
    upstream = ours.upstream
    named = ours.change(f"Lift the limit ({CVE})", LIMIT)
    rest = upstream.commit(f"Raise the other\n\nCVE: {CVE}", {"server/util.py": "LIMIT = 2\n"})
    notes = "Changes\n\n- Drain first. :ghsa:`2222-3333-cccc`\n"
    noted = ours.change("Drain", ("flush()", "drain()"), files={"CHANGES.rst": notes})
    notes += "- CVE-2026-2000: empty bodies (#12)\n- CVE-2026-3000: introduced in #12\n"
    upstream.commit(
        "Release", {"CHANGES.rst": notes, "server/about.py": "VERSION = '1.1'\n"}, tag="v1.1.0"
    )
    ours.change("Resume\n\nThis is unrelated to CVE-2026-4000.", ("resume()", "go_on()"))
    switch(upstream, "1.0", "v1.0.0")
    pick = made_by(upstream, "cherry-pick", named)
    switch(upstream, "main")
    ours.start()
    for unknown in ("CVE-2026-3000", "CVE-2026-4000", "CVE-2026-5000"):
        assert f"ties {unknown} to no commit" in ours.run("add", unknown, expect=3).err
    for known in (CVE.lower(), GHSA.upper(), "CVE-2026-2000"):
        ours.run("add", known, "--path", "server")
    assert mapped(ours) == [
        [pick, f"fixes={CVE}"],
        [rest, f"fixes={CVE}"],
        [noted, f"fixes={GHSA}"],
        [ours.fix, "fixes=CVE-2026-2000"],
    ]
    assert ours.run("contains", CVE, "v1.1.0", "--json").json["landed"]
    ours.run("contains", CVE, "v1.0.0", expect=1)

    ours.run("drop", "0003", "--reason", "no")
    [patch] = ours.run("ledger", GHSA, "--json").json["patches"]
    assert (patch["state"], patch["fixes"]) == ("dropped", [GHSA])
    assert "no patch" in ours.run("ledger", "CVE-2026-5000", expect=2).err
    ours.run("restore", "0003")
    assert [noted, f"fixes={GHSA}"] in mapped(ours)


def test_fixes_is_filled_in_for_a_whole_fix_and_checked_when_typed(ours, tmp_path):
    both = ours.change(f"Lift the limits ({CVE})", LIMIT, files={"server/util.py": "LIMIT = 2\n"})
    ours.start()
    assert "server/util.py" in ours.run("add", CVE, "--path", SOURCE, expect=1).err
    assert ours.run("add", both, "--path", SOURCE, "--json").json["fixes"] == []
    ours.start()
    assert ours.run("add", both, "--json").json["fixes"] == [CVE]
    ours.run("map", "0002", f"FIXES={GHSA.upper()},cve-2026-0001")
    assert mapped(ours) == [[both, f"fixes={CVE}", f"fixes={GHSA}", "fixes=CVE-2026-0001"]]
    assert f"fixes={CVE}9`" in ours.run("add", both, "--fixes", f"{CVE}9", expect=1).err
    assert "no security id" in ours.run("add", ours.fix, "--fixes", "CVE-26-1", expect=2).err
    write_files(ours.folder, {"upstream.map": "a.patch none fixes=1234\n"})
    assert "upstream.map:1" in ours.run("status", expect=2).err

    patch = ours.upstream.patch(ours.fix).replace(
        b"\n---\n", f"\nCVE: {CVE} {GHSA}\n---\n".encode()
    )
    write_files(tmp_path, {"old/a.patch": patch, "new/.keep": ""})
    fork(
        tmp_path / "new",
        "adopt",
        tmp_path / "old",
        "--upstream",
        ours.upstream.path,
        "--tag",
        "v1.0.0",
    )
    assert f"fixes={CVE} fixes={GHSA}" in (tmp_path / "new/upstream.map").read_text()
    write_files(tmp_path, {"new/upstream.map": ""})
    assert fork(tmp_path / "new", "map", "a", "none", "--json").json["fixes"] == [CVE, GHSA]


@pytest.mark.parametrize(
    ("subject", "body", "is_claimed"),
    [
        (f"Fix {CVE}", "", True),
        ("Check it", f"Bug: https://example.com/docs/{CVE}.html", True),
        ("Check it", f"This fixes {CVE}.", True),
        ("Check it", f"Long story.\n\n{CVE}\n", True),
        ("Check it", f"This was missed in the fix for {CVE}.", False),
        ("Check it", f"This does not fix {CVE}.", False),
        ("Check it", f"A bug similar to {CVE}", False),
        (f"Fix a regression from {CVE}", "", False),
        (f'Revert "Fix {CVE}"', f"CVE: {CVE}", False),
        (f"Fix {CVE}5", "", False),
        ("Mend a leak", f'Fixes: 0123abcd ("parser: fix {CVE}")', False),
        (f"parser: revert the patch for {CVE}", "", False),
        (f"Remove the workaround for {CVE}", "", False),
        (f"Add a test for {CVE}", "", False),
        (f"fuzz: add reproducer for {CVE}", "", False),
        (f"Partially fix {CVE}", "", False),
        ("Split it", f"This prepares to fix {CVE}.", False),
        (f"Fix {CVE}, and add a test for it", "", True),
        (f"Remove the debug page ({CVE})", "", True),
        (f"Fix partial reads ({CVE})", "", True),
    ],
)
def test_a_mention_is_no_claim(subject, body, is_claimed):
    assert (CVE in claimed_ids(subject, body)) == is_claimed
