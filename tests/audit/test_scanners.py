"""What OpenVEX and CycloneDX documents say, and above all when they do not say `fixed`."""

import base64
import json
from collections import Counter
from functools import partial

import msgspec
import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from fork.context import Context
from fork.git.files import File
from fork.history.audit.model import AuditFinding, AuditKind
from fork.history.model import History
from fork.ledger.events import Event, PatchEntry
from fork.ledger.patch_log import PatchLog, Regression
from fork.ledger.receipts import Binding, Promotion, Published, Receipt
from fork.overlay.config.model import Upstream
from fork.patching.parse.patch import read_patch
from fork.patching.write import diff_trees
from fork.series.vex.gather import package_url
from fork.series.vex.omissions import FixedFile, omissions
from fork.series.vex.rule import FixInBuild, judge
from tests.audit.conftest import PATCH
from tests.history.story import BUGGY, GUARD, LIMIT, SOURCE, back, switch
from tests.support.repo import write_files

CVE, OTHER = "CVE-2026-1234", "CVE-2026-2000"
GHSA = "GHSA-2222-3333-cccc"
DIGEST = "sha256:" + "ab" * 32
PACKAGE = "pkg:pypi/server@1.0.0"


def statements(ours, expect=0):
    document = json.loads(ours.run("ledger", "--format", "openvex", expect=expect).out)
    assert all("action_statement" in s for s in document["statements"] if s["status"] == "affected")
    return {each["vulnerability"]["name"]: each for each in document["statements"]}


def statuses(ours, expect=0):
    return {name: each["status"] for name, each in statements(ours, expect).items()}


def carry(ours, url=None):
    pin = {"url": str(url or ours.upstream.path), "tag": "v1.0.0", "purl": "pkg:pypi/server"}
    ours.carry(f"{ours.fix} fixes={CVE}", upstream=pin)


def promote(ours):
    """The two events that a gate on Docker and a promotion leave."""
    with Context(ours.folder).editing() as context:
        ledger, series = context.ledger, context.overlay.series
        carried = [ledger.keep_patch(entry) for entry in series.carried]
        receipt = Receipt(
            Binding(context.pin, "docker", carried, [], {}, "", {}, {}), True, True, []
        )
        gate = ledger.append(Event("gated", "v1.0.0", detail=msgspec.to_builtins(receipt)))
        promotion = Promotion(gate.id, [Published("localhost:5000/team/app:stable", DIGEST)])
        ledger.append(Event("promoted", "v1.0.0", detail=msgspec.to_builtins(promotion)))
        context.overlay.publish()


@pytest.mark.libraries
def test_each_format_names_the_package_and_its_fix(ours):
    carry(ours)
    [statement] = statements(ours).values()
    assert (statement["status"], statement["products"][0]["@id"]) == ("fixed", PACKAGE)
    text = ours.run("ledger", "--format", "cyclonedx").out
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    assert json.loads(text)["components"][0]["purl"] == PACKAGE


def test_an_image_is_fixed_only_for_what_it_holds(ours):
    later = ours.change(f"Lift the limit ({OTHER})", LIMIT)
    carry(ours)
    promote(ours)
    ours.run("add", later)
    assert statuses(ours) == {CVE: "fixed", OTHER: "affected"}
    [product] = statements(ours)[CVE]["products"]
    assert product["@id"].replace("%3A", ":") == f"pkg:oci/app@{DIGEST}"
    assert product["subcomponents"][0]["@id"] == PACKAGE
    text = ours.run("ledger", "--format", "cyclonedx").out
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    bom = json.loads(text)
    assert bom["metadata"]["component"]["version"] == DIGEST
    [patch] = bom["components"][0]["pedigree"]["patches"]
    assert base64.b64decode(patch["diff"]["text"]["content"]).decode() == ours.read(
        f"patches/{PATCH}"
    )
    assert (patch["type"], patch["resolves"]) == ("backport", [{"id": CVE, "type": "security"}])
    states = [each["analysis"]["state"] for each in bom["vulnerabilities"]]
    assert states == ["resolved_with_pedigree", "exploitable"]

    rest = ours.upstream.commit(f"Follow-up for {CVE}", {"server/util.py": "LIMIT = 2\n"})
    ours.run("map", PATCH, ours.fix, f"watch={rest}")
    assert statuses(ours)[CVE] == "affected"
    ours.run("add", rest)
    assert "the image" in statements(ours)[CVE]["status_notes"]
    promote(ours)
    assert statuses(ours) == {CVE: "fixed", OTHER: "fixed"}
    ours.run("drop", "0002", "--reason", "slow")
    assert statuses(ours) == {CVE: "fixed", OTHER: "affected"}


def test_a_proposed_patch_is_fixed_by_the_pin_and_nothing_is_without_upstream(ours, tmp_path):
    ours.upstream.git("tag", "v1.1.0")
    carry(ours, tmp_path / "gone")
    assert statuses(ours, expect=3) == {CVE: "under_investigation"}
    carry(ours)
    (ours.folder / "series").write_text(f"# retiring: {PATCH}\n")
    assert statuses(ours) == {CVE: "affected"}
    carry(ours)
    ours.run("bump", "v1.1.0")
    [statement] = statements(ours).values()
    assert (statement["status"], statement["products"][0]["@id"]) == (
        "fixed",
        "pkg:pypi/server@1.1.0",
    )
    ours.carry()
    assert "no patch names" in ours.run("ledger", "--format", "openvex", expect=1).err


def test_a_fix_in_two_patches_is_whole_only_with_both(ours):
    rest = ours.upstream.commit("Raise it", {"server/util.py": "LIMIT = 2\n"})
    second = {"0002.patch": (ours.upstream.patch(rest), f"{rest} fixes={CVE}")}
    ours.carry(f"{ours.fix} fixes={CVE}", more=second)
    write_files(ours.folder, {"series": f"{PATCH}\n#0002.patch\n"})
    assert statuses(ours) == {CVE: "affected"}
    write_files(ours.folder, {"series": f"{PATCH}\n0002.patch\n"})
    for name in ("0001", "0002"):
        ours.run("drop", name, "--reason", "to try without")
    ours.run("restore", "0002")
    assert statuses(ours) == {CVE: "affected"}
    ours.run("add", ours.change("A better way", LIMIT), "--fixes", CVE)
    assert statuses(ours) == {CVE: "fixed"}


def test_a_fix_that_is_split_is_whole_only_with_both_halves(ours, tmp_path):
    both = ours.change(f"Lift the limits ({CVE})", LIMIT, files={"server/util.py": "LIMIT = 2\n"})
    ours.start()
    ours.run("add", both)
    work = tmp_path / "work"
    ours.run("checkout", work)
    git = partial(ours.upstream.git, "-C", work)
    git("reset", "-q", "HEAD^")
    git("commit", "-q", "-C", "ORIG_HEAD", SOURCE)
    git("commit", "-qam", "The other limit")
    ours.run("export", work)
    assert statuses(ours) == {CVE: "fixed"}
    ours.run("drop", "0002", "--reason", "slow")
    assert statuses(ours) == {CVE: "affected"}


def test_a_fix_that_another_patch_undoes_is_not_fixed(ours):
    upstream = ours.upstream
    upstream.git("tag", "v1.1.0")
    switch(upstream, "ours", "main")
    undoing = {"0002.patch": (upstream.patch(ours.change("Old clients", back(GUARD))), "none")}
    switch(upstream, "main")
    ours.carry(f"{ours.fix} fixes={CVE}", more=undoing)
    assert "0002.patch undoes" in statements(ours)[CVE]["status_notes"]
    ours.carry(f"{ours.fix} fixes={CVE}", more=undoing, tag="v1.1.0")
    write_files(ours.folder, {"series": f"0002.patch\n# retiring: {PATCH}\n"})
    assert statuses(ours) == {CVE: "affected"}
    two_hunks = (
        ours.read(f"patches/{PATCH}")
        + upstream.patch(upstream.commit("More", {"server/util.py": "LIMIT = 2\n"})).decode()
    )
    ours.carry(more=undoing | {PATCH: (two_hunks.encode(), f"none fixes={CVE}")})
    assert statuses(ours) == {CVE: "affected"}


def test_a_follow_up_for_the_cve_puts_its_ghsa_in_doubt(ours):
    files = {"server/util.py": "LIMIT = 1\nif version < 2:\n    assert LIMIT < 1.5\n"}
    ours.upstream.commit("More", files | {"CHANGES.rst": f"Changes\n\n- Complete {CVE}\n"})
    ours.carry(f"{ours.fix} fixes={CVE},{GHSA},{OTHER}")
    assert statuses(ours) == {CVE: "affected", GHSA: "under_investigation", OTHER: "fixed"}


def test_a_patch_that_was_cut_down_by_hand_is_not_fixed(ours):
    both = ours.change(f"Lift the limits ({CVE})", LIMIT, files={"server/util.py": "LIMIT = 2\n"})
    ours.start()
    ours.run("add", both, "--name", PATCH)
    file = ours.folder / "patches" / PATCH
    file.write_text(file.read_text().rpartition("diff --git")[0])
    [statement] = statements(ours).values()
    assert statement["status"] == "under_investigation"
    assert "adds `LIMIT = 2` in server/util.py" in statement["status_notes"]
    ours.run("add", "--update", PATCH)
    assert "+LIMIT = 2" in file.read_text()
    ours.run("add", "--update", PATCH, "--exclude", "server/util.py")
    assert statuses(ours) == {CVE: "fixed"}


def test_a_cut_down_patch_stays_in_the_image_after_the_pin_gets_the_whole_fix(ours):
    both = ours.change(f"Lift the limits ({CVE})", LIMIT, files={"server/util.py": "LIMIT = 2\n"})
    ours.upstream.git("tag", "v1.1.0")
    ours.start()
    ours.run("add", both, "--name", PATCH)
    file = ours.folder / "patches" / PATCH
    file.write_text(file.read_text().rpartition("diff --git")[0])
    promote(ours)
    ours.run("bump", "v1.1.0")
    [statement] = statements(ours).values()
    assert statement["status"] == "under_investigation"
    assert "in the image promoted" in statement["status_notes"]
    promote(ours)
    assert statuses(ours) == {CVE: "fixed"}


def edited(text, edits):
    for old, new in edits:
        assert old in text
        text = text.replace(old, new, 1)
    return text


def patch_between(old, new):
    trees = ({SOURCE: File(text.encode())} for text in (old, new))
    return read_patch(diff_trees(*trees), name=PATCH)


IMPORT = ("import json\n", "import json\nimport limits\n")
DOCSTRING = ("def drain(queue):\n", 'def drain(queue):\n    """Since 1.1."""\n')
OWN_LIMIT = ("limit = 10", "limit = 2**12")
DRIFT = ("request.receive()", "request.read()")
OLD_LIMIT = ("limit = 10", "size = 8")
RAISES = 'adds `raise ValueError("empty body")`'
NO_WRITE = (BUGGY[BUGGY.index("def write") : BUGGY.index("def drain")], "")


@pytest.mark.parametrize(
    ("pin", "ours", "adaptation", "lacks"),
    [
        ([], [IMPORT, GUARD, LIMIT], "", None),
        ([], [IMPORT, LIMIT], "", RAISES),
        ([], [IMPORT, GUARD], "", "adds `limit = 4096`"),
        ([], [GUARD, LIMIT], "", "adds `import limits`"),
        ([], [IMPORT, GUARD, LIMIT, ("    if not body:\n", "")], "", "adds `if not body:`"),
        ([DRIFT], [IMPORT, LIMIT], "", RAISES),
        ([], [GUARD, OWN_LIMIT], "", None),
        ([], [OWN_LIMIT], "", RAISES),
        ([GUARD], [IMPORT, LIMIT], "", None),
        ([GUARD, DRIFT], [IMPORT, LIMIT], "", None),
        ([NO_WRITE], [IMPORT, GUARD], "", None),
        ([OLD_LIMIT], [GUARD, ("size = 8", "size = 4096")], "size=4096", None),
        ([OLD_LIMIT], [IMPORT, GUARD], "size=4096", "adds `limit = 4096`"),
    ],
)
def test_a_backport_may_reword_a_change_but_not_omit_it(pin, ours, adaptation, lacks):
    fixed, pinned = edited(BUGGY, [IMPORT, GUARD, LIMIT, DOCSTRING]), edited(BUGGY, pin)
    [diff] = patch_between(BUGGY, fixed).diffs
    fix = [FixedFile("c" * 40, SOURCE, diff, BUGGY.encode(), fixed.encode())]
    patch = patch_between(pinned, built := edited(pinned, ours))
    recorded = Counter((True, line) for line in adaptation.encode().split())
    found = omissions(fix, patch, [patch], {SOURCE: File(built.encode())}, recorded)
    assert list(found) == [f"ccccccccc {lacks} in {SOURCE}"] * bool(lacks)


def log_with(*outcomes, state="carried", regression=None):
    kinds = ("restored" if each == "restored" else "gated" for each in outcomes)
    events = [
        (Event(k, "v1"), PatchEntry("a", verdict=v)) for k, v in zip(kinds, outcomes, strict=True)
    ]
    return PatchLog("a", state, events=events, regression=regression)


def with_finding(kind, ids=(), remedy="add", **more):
    return {"findings": [AuditFinding(AuditKind(kind), "a", "c" * 40, "", ids, "", remedy, **more)]}


@pytest.mark.parametrize(
    ("log", "facts", "status"),
    [
        (log_with("required"), {}, "fixed"),
        (log_with("broken"), {}, "affected"),
        (log_with("harmful"), {}, "affected"),
        (log_with("broken", "inconclusive"), {}, "affected"),
        (log_with("broken", "restored"), {}, "affected"),
        (log_with("broken", "required"), {}, "fixed"),
        (log_with("still-broken", state="retiring"), {"history": History.ANCESTOR}, "affected"),
        (log_with("still-broken", "restored"), {}, "fixed"),
        (log_with(state="retired"), {"history": History.CHERRY_PICKED}, "fixed"),
        (log_with(state="retired"), {"history": History.REVERTED}, "affected"),
        (log_with(state="retired"), {"history": History.UNKNOWN}, "under_investigation"),
        (log_with(state="retired", regression=Regression(None, "")), {}, "affected"),
        (log_with(state="unlisted"), {}, "affected"),
        (log_with(), with_finding("followup", [OTHER]), "fixed"),
        (log_with(), with_finding("followup", [OTHER, CVE]), "affected"),
        (log_with(), with_finding("reverted", remedy="drop"), "under_investigation"),
        (log_with(), with_finding("reverted", [CVE]), "affected"),
        (log_with(), with_finding("reverted", [CVE], "drop", is_in_pin=True), "fixed"),
        (log_with(), with_finding("outdated", remedy="update"), "under_investigation"),
    ],
)
def test_the_rule(log, facts, status):
    assert judge(CVE, log, FixInBuild("the fork", log.state == "carried", **facts)).status == status


@pytest.mark.parametrize(
    ("purl", "tag", "expected"),
    [
        ("pkg:pypi/Werkzeug@3.0.0", "3.1.3", "pkg:pypi/werkzeug@3.1.3"),
        ("pkg:generic/curl", "curl-8_21_0", "pkg:generic/curl@8.21.0"),
        ("pkg:golang/example.com/a", "v1.2.0", "pkg:golang/example.com/a@v1.2.0"),
        ("pkg:pypi/vllm@{version}+cpu", "v0.9.0", "pkg:pypi/vllm@0.9.0%2Bcpu"),
        (None, "v2", "pkg:github/acme/server@v2"),
    ],
)
def test_the_package_gets_the_version_of_the_pin(purl, tag, expected):
    assert (
        package_url(Upstream("https://github.com/acme/server.git", tag, purl=purl), tag) == expected
    )
