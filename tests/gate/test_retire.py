"""`retire` refuses, and changes nothing, unless both witnesses release the patch as it is now."""

import sys

import pytest

from tests.gate.shop import NAME, PRICE, general_probe, name_probe, price_probe, probe
from tests.support.repo import write_files


def test_no_receipt(make_fork):
    make_fork(price_probe(), at="v2").refuses("retire", saying="no receipt")


@pytest.mark.parametrize(
    "said", ["is carried", "history  absent", "traffic  unprobed", "try `fork status v3`"]
)
def test_a_carried_patch_is_refused_with_what_both_witnesses_say(gated, said):
    gated.refuses("retire", "0001", "0002", saying=said)


def test_with_nothing_proposed_there_is_nothing_to_do(make_fork):
    assert make_fork()("retire", "--json").json["retired"] == []


STALE = {
    "the probe price": lambda fork: fork.configure(probes=[price_probe(repeat=1)]),
    "price was removed": lambda fork: fork.configure(probes=[]),
    "general is new": lambda fork: fork.configure(probes=[price_probe(), general_probe()]),
    "settings": lambda fork: fork.configure(env={"WORD": "new"}),
    f"{NAME} changed": lambda fork: fork.edit(f"patches/{NAME}", '"Shop"', '"SHOP"'),
    f"{PRICE} changed": lambda fork: fork.edit(f"patches/{PRICE}", "= 3", "= 4"),
    f"{NAME} left": lambda fork: fork("drop", NAME, "--reason", "unwanted"),
    f"{NAME} is now proposed": lambda fork: fork.edit("series", NAME, f"# retiring: {NAME}"),
    "Dockerfile changed": lambda fork: write_files(fork.root, {"Dockerfile": "FROM other\n"}),
    "the pin was": lambda fork: fork("bump", "v2.1"),
}


@pytest.mark.parametrize("cause", STALE)
def test_a_stale_receipt(gated, cause):
    STALE[cause](gated)
    gated.refuses("retire", saying=cause)


def test_reordered_probes_make_it_stale(make_fork):
    fork = make_fork(price_probe(), general_probe(), at="v2")
    fork.gate()
    fork.configure(probes=[general_probe(), price_probe()])
    fork.refuses("retire", saying="the probes are in another order")


def test_a_reordered_series_makes_it_stale(make_fork, shop):
    notes = ("--- /dev/null\n+++ b/NOTES\n@@ -0,0 +1 @@\n+ours\n", "none")
    fork = make_fork(price_probe(), patches=shop.patches | {"0003-notes.patch": notes}, at="v2")
    fork.gate()
    fork.edit("series", f"{NAME}\n0003-notes.patch", f"0003-notes.patch\n{NAME}")
    fork.refuses("retire", saying="in another order")


def test_a_waiver_cannot_overrule_a_gate_that_found_the_patch_required(make_fork):
    fork = make_fork(price_probe(), at="v1.1")
    assert fork.gate().verdicts == {PRICE: "required"}
    fork.edit("series", PRICE, f"# retiring: {PRICE}")
    fork.configure(probes=[general_probe()], waivers={"0001": "trust me"})
    assert fork.gate(expect=1).verdicts == {PRICE: "unprobed"}
    fork.refuses("retire", saying="found it required")


def test_a_run_that_could_send_no_request_neither_passes_nor_voids_a_pass(make_fork, tmp_path):
    start = f'test ! -e "$WEATHER/no-gpu" && exec {sys.executable} -S -m shop {{port}}'
    fork = make_fork(price_probe(), command=["sh", "-c", start], at="v2")
    (fork.weather / "no-gpu").touch()
    fork.gate(expect=1)
    fork.refuses("retire", saying="did not pass")
    (fork.weather / "no-gpu").unlink()
    passed = fork.gate().json["receipt"]
    (fork.weather / "no-gpu").touch()
    assert not fork.gate(expect=1).json["passed"]
    fork.gate("--join", tmp_path / "nothing.json", expect=3)
    retired = fork("retire", "--json")
    assert retired.json["receipt"] == passed
    assert "could send no request, and was passed over" in retired.err


def test_a_candidate_that_will_not_boot_where_other_arms_do_voids_the_pass(make_fork):
    is_spared = 'test ! -e "$WEATHER/crash" || grep -q shop shop/name.py'
    start = f"{is_spared} && exec {sys.executable} -S -m shop {{port}}"
    probes = (price_probe(), name_probe())
    fork = make_fork(*probes, patches=(PRICE, NAME), command=["sh", "-c", start], at="v2")
    fork.gate()
    (fork.weather / "crash").touch()
    fork.gate(expect=1)
    fork.refuses("retire", saying="did not pass")


def test_a_comment_does_not_make_it_stale(gated):
    gated.edit("fork.yaml", "gate:", "# Ask Ops first.\ngate:")
    gated("retire")
    assert gated.series == [NAME]


@pytest.mark.parametrize("name", ["body.txt", "start.sh", "helper.py"])
def test_an_edit_to_a_file_that_the_gate_names(make_fork, name):
    sends = general_probe(http={"path": "/any", "method": "GET", "body_file": "body.txt"})
    env = {"START": "sh {overlay}/start.sh", "PYTHONPATH": "{overlay}", "APP": "helper:app"}
    fork = make_fork(sends, env=env, waivers={"0001": "no hardware"}, at="v2")
    write_files(fork.root, {"body.txt": "", "start.sh": "", "helper.py": ""})
    fork.gate()
    write_files(fork.root, {name: "# edited\n"})
    fork.refuses("retire", saying="stale")
    write_files(fork.root, {name: "", "report.xml": "a stray file"})
    fork("retire")


def test_a_fix_that_is_not_in_the_tag(gated, shop):
    gated("map", PRICE, shop.patches[NAME][1])
    gated.refuses("retire", saying="history  absent")


def test_a_patch_that_was_mapped_anew_is_watched_under_both_maps(make_fork, shop):
    fork = make_fork(price_probe(), at="v2")
    neighbour = shop.git("rev-parse", "v1")
    fork("map", PRICE, neighbour)
    fork.gate()
    fork("retire")
    (entry,) = fork.events("retired")[0]["patches"]
    assert entry["commits"] == [neighbour, shop.patches[PRICE][1]]


def test_history_that_cannot_tell(gated):
    write_files(gated.root, {"upstream.map": f"{PRICE} 0123456789abcdef\n"})
    gated.refuses("retire", saying="history  unknown", expect=3)


def test_the_newest_receipt_counts_even_if_an_older_one_passed(gated):
    gated.configure(probes=[price_probe(), probe("general", "/any", "never")])
    assert gated.gate(expect=1).verdicts[PRICE] == "inconclusive"
    gated.refuses("retire", saying="the candidate did not pass")
    gated.configure(probes=[price_probe()])
    gated.refuses("retire", saying="stale")


@pytest.mark.parametrize(
    ("tag", "waived", "verdict", "refusal"),
    [
        ("v2", False, "inconclusive", "no pin that carried it"),
        ("v1.1", True, "waived", "history  absent"),
        ("v2", True, "waived", None),
    ],
)
def test_a_proposal_written_by_hand_needs_the_same_witnesses(
    make_fork, tag, waived, verdict, refusal
):
    settings = {"waivers": {"0001": "no hardware"}} if waived else {}
    fork = make_fork(general_probe() if waived else price_probe(), **settings)
    fork.edit("fork.yaml", "tag: v1", f"tag: {tag}")
    write_files(fork.root, {"series": f"# retiring: {PRICE}\n"})
    assert fork.gate(expect=0 if waived else 3).verdicts == {PRICE: verdict}
    if refusal:
        fork.refuses("retire", saying=refusal)
    else:
        assert fork("retire", "--json").json["retired"] == [PRICE]


def test_files_that_git_ignores_need_not_be_on_the_machine_that_retires(make_fork):
    fetch = "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('{url}/any')"
    suite = {"name": "suite", "repeat": 1, "command": [sys.executable, "-Sc", fetch, "suite"]}
    env = {"MODEL": "{overlay}/models/tiny", "RULES": "{overlay}/rules"}
    fork = make_fork(suite, env=env, waivers={"0001": "no hardware"}, at="v2")
    own = {"models/tiny": "", "suite/run.log": ""}
    write_files(fork.root, own | {".gitignore": "models/\n*.log\n", "rules": "", "suite/a": ""})
    fork.gate()
    for name in own:
        (fork.root / name).unlink()
    for name in ("rules", "suite/a"):
        write_files(fork.root, {name: "edited"})
        fork.refuses("retire", saying="stale")
        write_files(fork.root, {name: ""})
    fork("retire")


def test_a_waived_patch_of_files_that_the_server_never_reads(make_fork, shop):
    fix = shop.git("rev-parse", "v1.1")
    patches = {"0001-notes.patch": (shop.patch(fix), fix)}
    fork = make_fork(general_probe(), patches=patches, waivers={"0001": "no GPU"}, at="v3")
    assert fork.gate().verdicts == {"0001-notes.patch": "waived"}


def test_a_gate_run_again_until_green(make_fork):
    fork = make_fork(price_probe(), at="v2")
    (fork.weather / "price").touch()
    assert fork.gate(expect=1).verdicts == {PRICE: "still-broken"}
    (fork.weather / "price").unlink()

    elsewhere = fork.copy_to(fork.root.with_name("elsewhere"))
    elsewhere.configure(probes=[price_probe(name="renamed", repeat=6), general_probe()])
    again = elsewhere.gate(expect=1)
    assert again.requests("candidate")["renamed"] == (6, 0)
    assert again.verdicts == {PRICE: "still-broken"}
    elsewhere.refuses("retire", saying="on this same build")

    max((fork.root / "ledger").glob("*-gated-*")).unlink()
    assert fork.gate(expect=1).verdicts == {PRICE: "still-broken"}

    fork("bump", "v3")
    assert fork.gate().verdicts == {PRICE: "retirable"}


@pytest.mark.parametrize("is_waived", [True, False])
def test_a_general_probe_sticks_when_a_waived_patch_stands_on_it(make_fork, is_waived):
    settings = {"waivers": {"0001": "no hardware"}, "at": "v2"} if is_waived else {}
    fork = make_fork(price_probe(guards=[]), **settings)
    (fork.weather / "price").touch()
    fork.gate(expect=1)
    (fork.weather / "price").unlink()
    if is_waived:
        assert "running again proves nothing" in fork.gate(expect=1).text
        fork.refuses("retire", saying="on this same build")
    else:
        assert "this same build failed an earlier gate" in fork.gate().text


def test_a_bug_that_showed_after_the_receipt_in_a_run_that_wrote_none(gated):
    (gated.weather / "price").touch()
    try:
        gated("gate", "--arm", "candidate", expect=1)
    finally:
        (gated.weather / "price").unlink()
    gated.refuses("retire", saying="has shown its bug on this same build")


def test_a_retired_patchs_probe_still_fails_the_candidate(make_fork):
    fork = make_fork(price_probe(), name_probe(), patches=(PRICE, NAME), at="v2")
    fork.gate()
    fork("retire")
    fork("bump", "v3")
    (fork.weather / "price").touch()
    assert fork.gate(expect=1).requests("candidate")["price"] == (5, 5)
    fork.refuses("retire", saying="the candidate did not pass: price")


def test_one_proposal_retires_while_another_is_refused_and_then_dropped(make_fork):
    blind = general_probe(guards="0002")
    fork = make_fork(price_probe(), blind, patches=(PRICE, NAME), at="v3")
    assert fork.gate(expect=1).verdicts == {PRICE: "retirable", NAME: "blind"}
    other = fork.copy_to(fork.root.with_name("other"))

    assert fork("retire", "--json", expect=1).json["retired"] == [PRICE]
    assert fork.series == [f"# retiring: {NAME}"]

    other("drop", NAME, "--reason", "nobody asks for the name")
    other("retire")
    assert list(other.gate().requests("candidate")) == ["price"]


def test_a_server_that_runs_an_installed_copy_instead_of_its_arm(make_fork, shop, tmp_path):
    shop.git("worktree", "add", "-q", "--detach", str(tmp_path / "installed"), "v3")
    fork = make_fork(general_probe(), waivers={"0001": "no hardware"}, at="v2")
    fork.edit("fork.yaml", "- -S", "- -SP")
    fork.configure(env={"PYTHONPATH": str(tmp_path / "installed")})
    canary = tmp_path / "canary"
    canary.write_text("x")
    written = canary.stat().st_atime_ns
    gated = fork.gate(expect=None)
    if canary.read_text() and canary.stat().st_atime_ns == written:
        pytest.skip("this file system keeps no access times")
    assert gated.verdicts == {PRICE: "inconclusive"}
    assert gated.arms["candidate"]["unverified"] == ["shop/price.py"]
    fork.refuses("retire", saying="never read")
