"""Two arms are compared only if they got the same traffic, and were asked the same question."""

import sys

import pytest

from fork.gate.config.launch import launch_of
from fork.overlay.config.model import Gate, LogRules, Profile, Until
from tests.gate.shop import NAME, PRICE, general_probe, name_probe, price_probe, probe
from tests.support.repo import contents, write_files

CONTROLS = ["control-v1", "control-v1-minus-0001-price"]
SHOP = [sys.executable, "-S", "-m", "shop", "{port}"]
ASK = """\
import socket, sys
from helper import PATH
server = socket.create_connection(("127.0.0.1", int(sys.argv[1].rpartition(":")[2])))
server.sendall(f"GET {PATH} HTTP/1.0\\r\\n\\r\\n".encode())
sys.exit(server.makefile().read().split()[-1] not in ("3", "ok"))
"""


def arms(fork):
    return fork("gate", "--list-arms").json


def test_a_probe_that_only_needs_its_setup_has_not_seen_the_bug(make_fork):
    item = probe("item", "/item", "in", guards="0001")
    fork = make_fork(probe("stock", "/stock", "ok"), item)
    assert fork.gate().verdicts == {PRICE: "disputed"}
    fork("bump", "v2.1")
    assert fork.gate(expect=1).verdicts == {PRICE: "blind"}


def test_a_probe_before_the_guard_that_hides_the_bug_makes_it_blind(make_fork):
    warm = probe("warm", "/warm", "ok")
    fork = make_fork(price_probe(), warm)
    assert fork.gate().verdicts == {PRICE: "required"}
    fork("bump", "v2.1")
    fork.configure(probes=[warm, price_probe()])
    assert fork.gate(expect=1).verdicts == {PRICE: "blind"}


def test_probes_after_the_guard_or_in_another_profile_do_not_cost_its_control(gated):
    gated.configure(
        profiles={"other": {}},
        probes=[general_probe(name="first", profile="other"), price_probe(), general_probe()],
    )
    assert arms(gated) == ["candidate"]


@pytest.mark.parametrize(("signature", "verdict"), [(None, "inconclusive"), ("off", "required")])
def test_a_guard_that_follows_a_crash_counts_only_if_the_crash_was_its_bug(
    make_fork, signature, verdict
):
    first = price_probe(name="first", guards=[])
    gated = make_fork(first, price_probe(signature=signature), env={"FATAL": "1"}).gate()
    assert gated.verdicts == {PRICE: verdict}
    assert ("list price first" in gated.text) == (verdict == "inconclusive")


def test_a_signature_that_an_earlier_probe_set_off_is_not_the_guards(make_fork):
    guard = general_probe(guards="0001", signature="total is off")
    fork = make_fork(price_probe(guards=[]), guard, env={"QUIET": "1"})
    assert fork.gate().verdicts == {PRICE: "disputed"}


def test_a_signature_that_a_later_probe_set_off_is_not_the_guards(make_fork):
    idle = general_probe(guards="0001", signature="total is off")
    gated = make_fork(idle, price_probe(signature="total is off"), env={"QUIET": "1"}).gate()
    assert "general adds nothing for" in gated.text


def test_a_guard_whose_setup_failed_in_one_arm_has_not_seen_the_bug(make_fork):
    setup = price_probe(name="setup", guards=[])
    gated = make_fork(setup, price_probe()).gate()
    assert gated.verdicts == {PRICE: "inconclusive"}
    assert "setup, which is sent before it, failed there too" in gated.text


def test_extra_rounds_never_come_before_a_probe_that_is_compared(make_fork):
    probes = (price_probe(repeat=20), name_probe())
    fork = make_fork(*probes, patches=(PRICE, NAME), env={"EVERY": "10"}, at="v2")
    gated = fork.gate()
    assert gated.verdicts == {PRICE: "retirable", NAME: "required"}
    assert gated.requests("candidate") == {"price": (176, 0), "name": (5, 0)}
    assert gated.boots("candidate") == {"price": 2, "name": 1}


@pytest.fixture
def with_variable(make_fork, monkeypatch):
    monkeypatch.setenv("FEATURE", "switched-on")
    fork = make_fork(price_probe(), env={"FEATURE": "${FEATURE}"})
    fork.gate()
    fork("bump", "v2.1")
    return fork


def test_a_control_is_reused_only_with_the_same_values(with_variable, monkeypatch):
    assert arms(with_variable) == ["candidate"]
    monkeypatch.setenv("FEATURE", "off")
    assert with_variable.gate(expect=1).verdicts == {PRICE: "blind"}


def test_the_ledger_cannot_confirm_a_guess_at_a_value(with_variable, tmp_path):
    clone = with_variable.copy_to(tmp_path / "clone")
    assert arms(clone) == ["candidate", *CONTROLS]
    assert "switched-on" not in str(contents(clone.root))


def test_arms_that_ran_with_other_values_are_not_joined(with_variable, monkeypatch, tmp_path):
    results = tmp_path / "results"
    for name in CONTROLS:
        with_variable("gate", "--arm", name, "--out", results / f"{name}.json")
    monkeypatch.setenv("FEATURE", "off")
    with_variable("gate", "--arm", "candidate", "--out", results / "candidate.json")
    monkeypatch.setenv("FEATURE", "switched-on")
    gated = with_variable.gate("--join", results, expect=3)
    assert gated.verdicts == {PRICE: "inconclusive"}
    assert "ran with another ${FEATURE}" in gated.text
    assert "switched-on" not in str(contents(results))


def test_an_interrupted_gate_is_not_taken_up_with_other_values(with_variable, monkeypatch):
    with_variable("gate", *(f"--arm={name}" for name in CONTROLS))
    monkeypatch.setenv("FEATURE", "off")
    assert with_variable.gate(expect=1).verdicts == {PRICE: "blind"}


@pytest.fixture
def with_command(make_fork):
    ask = {"name": "ask", "guards": "0001", "command": [sys.executable, "-SB", "ask.py", "{url}"]}
    fork = make_fork(ask)
    write_files(fork.root, {"ask.py": ASK, "helper.py": 'PATH = "/price"\n', ".gitignore": ".env"})
    assert fork.gate("--junit", "gate.xml").verdicts == {PRICE: "required"}
    fork("bump", "v2")
    return fork


def test_a_commands_control_depends_on_every_file_that_it_could_read(with_command, tmp_path):
    assert arms(with_command.copy_to(tmp_path / "moved")) == ["candidate"]
    for name in ("helper.py", "data/cases.json", ".env"):
        edited = with_command.copy_to(tmp_path / f"edited-{name[-2:]}")
        write_files(edited.root, {name: 'PATH = "/any"\n'})
        assert arms(edited) == ["candidate", *CONTROLS]


@pytest.mark.parametrize("is_link", [True, False])
def test_that_includes_submodules_and_linked_folders(with_command, tmp_path, is_link):
    write_files(cases := tmp_path / "cases", {".git": "gitdir: elsewhere", "list": "/price"})
    place = with_command.root / "cases"
    place.symlink_to(cases) if is_link else cases.rename(place)
    with_command.gate()
    assert arms(with_command) == ["candidate"]
    write_files(place, {"list": "/any"})
    assert arms(with_command) == ["candidate", *CONTROLS]


def test_arms_that_could_read_other_files_are_not_joined(with_command, monkeypatch):
    monkeypatch.setattr("fork.gate.run.boots._SPARE_SECONDS", 0)  # no control tells it when to stop
    with_command.edit("fork.yaml", "name: ask", "name: ask\n    repeat: 1")
    for name in (*CONTROLS, "candidate"):
        write_files(with_command.root, {"cases.txt": "b" if name == "candidate" else "a"})
        with_command("gate", "--arm", name, "--out", f"results/{name}.json")
    assert "ran with another cases.txt" in with_command.gate("--join", "results", expect=3).text


def test_a_receipt_covers_the_scripts_that_a_command_could_import(with_command):
    with_command.gate()
    with_command.edit("helper.py", "/price", "/any")
    with_command.refuses("retire", saying="a script in the overlay")
    with_command.edit("helper.py", "/any", "/price")
    write_files(with_command.root, {"report.txt": "what a run wrote"})
    with_command("retire")


def test_renaming_a_probes_file_keeps_its_control_and_its_failures(make_fork):
    def sending(name):
        return price_probe(http=price_probe()["http"] | {"body_file": name})

    fork = make_fork(sending("a.txt"))
    write_files(fork.root, {"a.txt": ""})
    fork.gate()
    fork("bump", "v2")
    (fork.weather / "price").touch()
    fork.gate(expect=1)
    (fork.weather / "price").unlink()
    (fork.root / "a.txt").rename(fork.root / "b.txt")
    fork.configure(probes=[sending("./b.txt")])
    gated = fork.gate(expect=1)
    assert (list(gated.arms), gated.verdicts) == (["candidate"], {PRICE: "still-broken"})


def test_older_pins_are_launched_as_until_says(make_fork):
    def only_on(tag):
        return ["sh", "-c", f'test {{tag}} = {tag} && exec "$@"', "sh", *SHOP]

    fork = make_fork(price_probe(), command=only_on("v2"), at="v2")
    assert fork.gate(expect=3).verdicts == {PRICE: "inconclusive"}
    fork.configure(until={"v1.1": {"command": only_on("v1")}})
    gated = fork.gate()
    assert gated.verdicts == {PRICE: "retirable"}
    assert "the control at v1 was launched as `until` says" in gated.text


def test_moving_a_launch_into_until_keeps_its_control(make_fork):
    fork = make_fork(price_probe())
    fork.gate()
    fork("bump", "v2")
    fork.configure(command=[*SHOP, "--new"], until={"v1": {"command": SHOP}})
    assert arms(fork) == ["candidate"]


@pytest.mark.parametrize(
    ("tag", "command", "env", "log"),
    [
        ("v1.2", "oldest", {"A": "v1.2", "B": "old", "C": "own"}, "old words"),
        ("v1.9", "oldest", {"A": "v1.9", "B": "old", "C": "own"}, "old words"),
        ("v1.10rc1", "old", {"A": "v1.10rc1", "B": "old"}, "old words"),
        ("v1.10", "old", {"A": "v1.10", "B": "old"}, "old words"),
        ("v1.10.1", "new", {"A": "v1.10.1"}, "new words"),
    ],
)
def test_the_nearest_until_wins(tag, command, env, log):
    gate = Gate(
        command=["new"],
        env={"A": "{tag}"},
        volumes=["./{tag}:/conf"],
        log=LogRules(["new words"]),
        until={
            "v1.9": Until(command=["oldest"]),
            "v1.10": Until(command=["old"], env={"B": "old"}, log=LogRules(["old words"])),
        },
        profiles={"p": Profile(until={"v1.9": Until(env={"C": "own"})})},
    )
    launch = launch_of(gate, "p", tag)
    assert (launch.command, launch.env, launch.log.must_appear) == ([command], env, [log])
    assert launch.volumes == [f"./{tag}:/conf"]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"until": {"old": {"command": SHOP}}}, "'old' is not a release's tag"),
        ({"until": {"v0": {"command": ["serve"]}}}, "never told which port"),
        ({"profiles": {"p": {"until": {"v0": {"build": ["make"]}}}}}, "share one build"),
    ],
)
def test_a_mistake_in_until_is_named(make_fork, settings, said):
    fork = make_fork(price_probe(), **settings)
    fork.refuses("gate", saying=said, expect=2)


@pytest.mark.parametrize(
    ("tag", "strikes", "verdict", "boots"),
    [
        ("v2", "y", "retirable", 4),
        ("v2", "nyyy", "retirable", 11),
        ("v2", "nnny", "inconclusive", 4),
        ("v2.1", "nnny", "still-broken", 4),
    ],
)
def test_a_bug_of_some_boots_is_ruled_out_by_boots(make_fork, tag, strikes, verdict, boots):
    fork = make_fork(price_probe(boots=4, repeat=8), env={"STRIKES": strikes}, at=tag)
    gated = fork.gate(expect=None)
    assert (gated.verdicts, gated.boots("candidate")) == ({PRICE: verdict}, {"price": boots})
    assert gated.requests(CONTROLS[1]) == {"price": (8, 2 * (strikes * 4)[:4].count("y"))}
    assert verdict == "still-broken" or f"{boots} boots" in gated.json["patches"][0]["reason"]


def test_a_command_that_takes_server_errors_for_a_pass_draws_a_warning(make_fork):
    ask = "import http.client as h; c = h.HTTPConnection('127.0.0.1', {port}); "
    ask += "c.request('GET', '/error'); c.getresponse().read()"
    gated = make_fork({"name": "lax", "repeat": 1, "command": [sys.executable, "-Sc", ask]}).gate()
    assert "lax: the command exited with 0 though every reply was a 5xx" in gated.text
    assert "5xx" in gated.arms["candidate"]["probes"][0]["warning"]
