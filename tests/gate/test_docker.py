"""The gate on the real engine, from candidate to promoted image."""

import json
import signal

import pytest

from tests.gate.engine import (
    Registry,
    containers_of,
    docker,
    docker_fork,
    labels_of,
    temporary_tags_of,
    use_buildkit,
)
from tests.gate.shop import NAME, PRICE, general_probe, name_probe, price_probe, probe
from tests.gate.stalling import WAITS, stalled_gate
from tests.support.cli import fork as run_in
from tests.support.repo import Repo, write_files

pytestmark = pytest.mark.docker
BOTH = (PRICE, NAME)
WAIVED = {"waivers": {"0001": "no hardware"}}


@pytest.fixture
def make_fork(tmp_path, shop, base_name, registry):
    def make(*probes, at="v2", **gate):
        return docker_fork(tmp_path, shop, base_name, registry, list(probes), at=at, **gate)

    yield make
    assert containers_of(base_name) == temporary_tags_of(base_name) == []


def assert_nothing_gets_out(fork, registry):
    if any("retiring" in line for line in fork.series):
        fork.refuses("retire", PRICE, saying="error")
    fork.refuses("promote", "--to", f"{fork.image}:live", saying="error")
    assert registry.manifest(f"{fork.image}:live") is None


@pytest.mark.libraries
def test_build_gate_retire_and_promote_from_separate_clones(
    make_fork, registry, base_name, shop, tmp_path, monkeypatch
):
    fork = make_fork(price_probe(), name_probe(), patches=BOTH)
    live, latest = f"{fork.image}:live", f"{fork.image}:latest"
    fork("map", PRICE, "fixes=CVE-2026-1234")
    origin = Repo(fork.root)
    origin.commit("Bump")

    def on_a_new_machine(name, *arguments, has_engine=True):
        """The clone has no work folder, and the engine no image of ours."""
        origin.git("clone", "-q", ".", str(tmp_path / name))
        if ours := docker("images", "--quiet", fork.image).split():
            docker("rmi", "--force", "--no-prune", *set(ours))
        with monkeypatch.context() as patch:
            if not has_engine:
                patch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine")
                assert "could not reach" in run_in(tmp_path / name, "gate", expect=3).text
            ran = run_in(tmp_path / name, *arguments, "--json")
        Repo(tmp_path / name).commit(name)
        origin.git("pull", "-q", "--ff-only", str(tmp_path / name))
        return ran.json

    fork.refuses("gate", "--prebuilt", saying="run `fork build --push`")
    built = on_a_new_machine("builder", "build", "--push", "--no-stamp", "--jobs=4")
    assert len(built["arms"]) == 4
    assert built["arms"][0]["image"] == f"{fork.image}:v2-cand-{built['artifact'][7:19]}"

    gated = on_a_new_machine("gpu", "gate", "--prebuilt", "--jobs=4")
    assert [patch["verdict"] for patch in gated["patches"]] == ["retirable", "required"]
    assert gated["artifact"] == built["artifact"]
    assert gated["arms"][0]["verified"] == ["shop/name.py", "shop/price.py"]
    fork.refuses("promote", "--to", live, saying="still pending")

    assert on_a_new_machine("laptop", "retire", has_engine=False)["retired"] == [PRICE]

    promoted = on_a_new_machine("releaser", "promote", "--to", live, latest)
    digest = built["arms"][0]["reference"].partition("@")[2]
    assert promoted["targets"] == [{"name": name, "digest": digest} for name in (live, latest)]
    assert registry.manifest(live).headers["docker-content-digest"] == digest
    labels = labels_of(live)
    assert labels["org.opencontainers.image.base.name"] == f"{base_name}:v2"
    assert labels["dev.forkgate.upstream.commit"] == shop.git("rev-parse", "v2")
    assert labels["dev.forkgate.series.digest"].startswith("sha256:")

    def told_to_scanners():
        [statement] = json.loads(fork("ledger", "--format", "openvex").out)["statements"]
        return statement["status"], statement["products"][0]["hashes"]["sha-256"]

    assert told_to_scanners() == ("fixed", digest.removeprefix("sha256:"))
    fork("bump", "v1")
    assert told_to_scanners()[0] == "affected"
    fork.refuses("promote", "--to", live, saying="lacks the fix of a retired patch")


REFUSED = {
    "blind, and waived": (
        [general_probe(guards="0001")],
        {"at": "v3", "patches": BOTH, "waivers": {"0002": "no hardware"}},
        {PRICE: "blind", NAME: "waived"},
        1,
    ),
    "a control that fails for another reason, and disputed": (
        [price_probe(signature="total is off"), general_probe(guards="0002")],
        {"patches": BOTH, "env": {"AT_BOOT": "no such device"}},
        {PRICE: "inconclusive", NAME: "disputed"},
        3,
    ),
    "broken, and harmful": (
        [probe("price", "/price", "4", guards="0001"), probe("n", "/name", "shop", guards="0002")],
        {"at": "v1", "patches": BOTH},
        {PRICE: "broken", NAME: "harmful"},
        1,
    ),
    "a boot-only probe": (
        [probe("up", "/health", "ok", guards="0001")],
        {},
        {PRICE: "unprobed"},
        1,
    ),
    "no requests at all": ([], WAIVED, {PRICE: "inconclusive"}, 1),
}


@pytest.mark.parametrize("case", REFUSED)
def test_verdicts_that_let_nothing_out(make_fork, registry, case):
    probes, settings, verdicts, code = REFUSED[case]
    fork = make_fork(*probes, **settings)
    assert fork.gate(expect=code).verdicts == verdicts
    assert_nothing_gets_out(fork, registry)


def test_still_broken_survives_a_rebuild_with_a_new_image_id(make_fork, registry):
    fork = make_fork(price_probe())
    (fork.weather / "price").touch()
    first = fork.gate(expect=1)
    (fork.weather / "price").unlink()
    fork.edit("Dockerfile", "done\n", "done\n# Once more.\nLABEL attempt=2\n")
    second = fork.gate(expect=1)
    assert second.json["artifact"] != first.json["artifact"]
    assert second.requests("candidate") == {"price": (5, 0)}
    assert first.verdicts == second.verdicts == {PRICE: "still-broken"}
    assert_nothing_gets_out(fork, registry)


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda fork: fork.edit("Dockerfile", "ls /patches", "ls /patches | grep 0001"), NAME),
        (lambda fork: write_files(fork.root, {".dockerignore": "patches/0002*\n"}), NAME),
        (lambda fork: fork.edit("Dockerfile", "${BASE_TAG}", "v1"), "another base"),
    ],
    ids=["Dockerfile", ".dockerignore", "old base"],
)
def test_an_image_that_is_not_its_arm_gets_no_traffic(make_fork, registry, spoil, said):
    fork = make_fork(general_probe(), patches=BOTH, **WAIVED)
    spoil(fork)
    candidate = fork.gate(expect=1).arms["candidate"]
    assert (candidate["state"], candidate["probes"]) == ("mismatched", [])
    assert said in candidate["faults"][1]
    assert_nothing_gets_out(fork, registry)
    if said == "another base":
        fork.refuses("build", "--push", saying=said)
        fork.edit("fork.yaml", "shop/: /app/shop/", "docs/: /docs/")
        assert "is no longer checked" in fork.gate(expect=1).text
        assert_nothing_gets_out(fork, registry)


def test_what_passed_is_not_promoted_after_an_edit_or_a_refused_push(make_fork, registry, tmp_path):
    fork = make_fork(general_probe(), **WAIVED)
    fork.gate()
    fork.configure(probes=[general_probe(repeat=1)])
    assert_nothing_gets_out(fork, registry)
    fork.configure(probes=[general_probe()])
    fork("retire")
    fork.configure(probes=[general_probe(repeat=1)], waivers={})
    fork.refuses("promote", "--to", f"{fork.image}:live", saying="stale")
    fork.configure(probes=[general_probe()])

    with Registry.running(tmp_path, read_only=True) as closed:
        target = f"{closed.host}/shop:live"
        fork.refuses("promote", "--to", target, saying="did not take")
        assert docker("images", "--quiet", target) == ""
    fork.refuses("promote", "--to", target, saying="did not take", expect=3)
    fork.refuses("promote", "--to", fork.image, saying="with a tag", expect=2)
    assert fork.events("promoted") == []
    fork("promote", "--to", f"{fork.image}:live")
    assert fork.events("promoted")[0]["artifact"] == fork.events("gated")[0]["artifact"]


def test_another_runtime_than_the_named_one_retires_nothing(make_fork):
    fork = make_fork(general_probe(), **WAIVED)
    assert fork.gate("--runtime=process").verdicts == {PRICE: "waived"}
    fork.refuses("retire", saying="it ran on the process runtime")


def test_profiles_mount_volumes_and_size_shared_memory_and_a_crash_is_shown(make_fork):
    big = {"shm_size": "128m", "volumes": ["./model.txt:/model:ro"], "env": {"FILE": "/model"}}
    probes = [
        probe("shm", "/shm", str(128 * 2**20), profile="big"),
        probe("model", "/file", "weights", profile="big"),
        probe("fatal", "/die", "ok"),
    ]
    fork = make_fork(*probes, profiles={"big": big}, ready={"timeout": 30}, **WAIVED)
    write_files(fork.root, {"model.txt": "weights"})
    fork.edit("fork.yaml", "shop/: /app/shop/", "docs/: /docs/")
    gated = fork.gate(expect=1)
    assert [probe["outcome"] for probe in gated.arms["candidate"]["probes"]] == [
        *("passed", "passed", "failed")
    ]
    assert "exited with status 9" in gated.text
    assert gated.arms["candidate"]["log"][-1] == "out of memory"
    assert gated.arms["candidate"]["unverified"] == ["shop/price.py"]


def test_a_control_is_built_from_the_stored_dockerfile_unless_another_is_named(make_fork, tmp_path):
    fork = make_fork(price_probe(), at="v1")
    good = (fork.root / "Dockerfile").read_text()
    fork.edit("Dockerfile", "COPY patches", "COPY no-longer-there")
    fork("bump", "v2")
    write_files(fork.root, {"Dockerfile": good.replace("=v1", "=v2")})
    gated = fork.gate(expect=3)
    assert gated.arms["control-v1"]["state"] == "unbuilt"
    assert fork.gate("--control-dockerfile=Dockerfile").verdicts == {PRICE: "retirable"}
    fork.edit("fork.yaml", "/app/shop/", "/moved/shop/")  # as with a release's newer Python
    assert fork("gate", "--list-arms", "--control-dockerfile=Dockerfile").json == ["candidate"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_container_and_no_temporary_tag(make_fork, base_name, number):
    with stalled_gate(make_fork(WAITS, **WAIVED)) as gate:
        assert len(containers_of(base_name)) == 1
        gate.send_signal(number)
        assert gate.wait(60) == 128 + number


def test_a_time_out_leaves_no_container(make_fork):
    fork = make_fork(general_probe(), command=["sleep", "100"], ready={"timeout": 0.5}, **WAIVED)
    assert "not ready after 0.5 s" in fork.gate(expect=1).text


def test_the_next_gate_clears_up_after_a_kill_but_spares_a_live_run(make_fork, base_name):
    fork = make_fork(WAITS, **WAIVED)
    with stalled_gate(fork) as gate:
        theirs = containers_of(base_name), temporary_tags_of(base_name)
        fork.gate()
        assert (containers_of(base_name), temporary_tags_of(base_name)) == theirs
        assert all(theirs)
        gate.kill()
        gate.wait()
    fork.gate()


def test_buildkit(make_fork, tmp_path, monkeypatch):
    use_buildkit(tmp_path, monkeypatch)
    monkeypatch.setenv("SHOP_TOKEN", "s3cret-value")
    fork = make_fork(general_probe(), patches=BOTH, **WAIVED)
    fork.edit("fork.yaml", "image:\n", "image:\n  args: {TOKEN: '${SHOP_TOKEN}'}\n")
    fork.edit("Dockerfile", "COPY", "ARG TOKEN\nRUN echo got $TOKEN\nCOPY")
    assert fork.gate().verdicts[PRICE] == "waived"
    log = (fork.root / ".fork/logs/candidate.log").read_text()
    assert "load build definition" in log
    assert "got ${SHOP_TOKEN}" in log
    assert "s3cret" not in log
