"""What ships is what we say: its release, its base, its labels and its tags. On the real engine."""

import pytest

from fork.gate.images.tags import holds_version, other_release
from tests.gate.engine import Registry, docker, docker_fork, labels_of, use_buildkit
from tests.gate.shop import NAME, PRICE, general_probe, price_probe
from tests.support.repo import Repo, write_files

on_docker = pytest.mark.docker
OCI = "org.opencontainers.image"


@pytest.fixture
def make_fork(tmp_path, shop, base_name, registry):
    def make(*probes, at="v2", patches=(), **gate):
        probes = list(probes or [general_probe(repeat=1)])
        return docker_fork(
            tmp_path, shop, base_name, registry, probes, at=at, patches=patches, **gate
        )

    return make


def push_base(base_name, tag, repository):
    """Only the registry has that name afterwards. Returns its digest."""
    docker("tag", f"{base_name}:{tag}", name := f"{repository}:{tag}")
    digest = docker("push", name).partition("digest: ")[2].split()[0]
    docker("rmi", name)
    return digest


@on_docker
@pytest.mark.parametrize(("pin", "is_first_gate"), [("v2", False), ("v3", True)])
def test_a_stale_digest_fails_with_an_empty_series(make_fork, base_name, pin, is_first_gate):
    fork = make_fork(at=pin)
    if is_first_gate:
        write_files(fork.root, dict.fromkeys(fork.root.glob("ledger/*.json")))
    old = push_base(base_name, "v1", base := f"{fork.image}-base")
    fork.edit("Dockerfile", f"{base_name}:${{BASE_TAG}}", f"{base}:${{BASE_TAG}}@{old}")
    candidate = fork.gate(expect=1).arms["candidate"]
    assert (candidate["state"], candidate["probes"]) == ("mismatched", [])
    assert "/app/shop/price.py is as v1" in " ".join(candidate["faults"])
    fork.refuses("promote", "--to", f"{fork.image}:{pin}", saying=f"does not hold {pin}")
    fork.refuses("build", saying=f"does not hold {pin}")


@on_docker
def test_a_stale_image_that_was_built_unchecked_fails_as_prebuilt(make_fork):
    fork = make_fork()
    fork.edit("Dockerfile", "${BASE_TAG}", "v1")
    fork.edit("fork.yaml", "shop/: /app/shop/", "{}")
    fork.edit("Dockerfile", "done\n", "done\nONBUILD RUN false\n")
    built = fork("build").text
    assert "could not check that the image holds v2" in built and "candidate has no stamp" in built
    assert "could not check that the image holds v2" in fork.gate("--prebuilt").text
    fork.edit("fork.yaml", "    {}", "    shop/: /app/shop/")
    assert "does not hold v2" in fork.gate("--prebuilt", expect=1).text
    fork.edit("fork.yaml", "shop/: /app/shop/", "{}")
    assert "is no longer checked" in fork.gate("--prebuilt", expect=1).text


@on_docker
def test_a_failure_sticks_to_a_base_however_it_is_named_stored_or_built_on(
    make_fork, base_name, tmp_path, monkeypatch
):
    fork = make_fork(price_probe(), at="v1", patches=[PRICE])
    base = f"{fork.image}-base"
    digests = {tag: push_base(base_name, tag, base) for tag in ("v1", "v2")}
    fork.edit("Dockerfile", base_name, base)
    fork("bump", "v2")
    with monkeypatch.context() as patch:
        use_buildkit(tmp_path, patch)
        (fork.weather / "price").touch()
        first = fork.gate(expect=1)
        (fork.weather / "price").unlink()
        assert labels_of(first.json["artifact"])[f"{OCI}.base.digest"] == digests["v2"]
        assert docker("images", "--quiet", f"{base}:v2") == ""

        docker("pull", f"{base}:v2")
        fork.edit("Dockerfile", "done\n", "done\nLABEL attempt=2\n")
        second = fork.gate(expect=1)

    fork.edit("Dockerfile", base, base_name)
    commit = Repo(fork.root).commit("Try the classic builder")
    monkeypatch.setenv("DOCKER_BUILDKIT", "0")
    third = fork.gate(expect=1)
    assert labels_of(third.json["artifact"])[f"{OCI}.revision"] == commit
    assert first.verdicts == second.verdicts == third.verdicts == {PRICE: "still-broken"}
    fork.refuses("retire", saying="still-broken")

    by_argument = fork.copy_to(tmp_path / "by-argument")
    by_argument.edit("Dockerfile", f"FROM {base_name}", "ARG REPOSITORY\nFROM ${REPOSITORY}")
    by_argument.edit("fork.yaml", "image:\n", f"image:\n  args: {{REPOSITORY: {base_name}}}\n")
    assert by_argument.gate(expect=1).verdicts == {PRICE: "still-broken"}

    container = docker("create", f"{base_name}:v2", "sh")
    docker("cp", fork.root / "series", f"{container}:/repaired")
    docker("commit", container, f"{base}:v2")
    docker("rm", container)
    fork.edit("Dockerfile", base_name, base)
    assert fork.gate().verdicts == {PRICE: "retirable"}


@on_docker
def test_a_new_commit_voids_nothing_and_upstreams_commit_is_not_passed_off(make_fork, base_name):
    fork = make_fork(price_probe(), at="v1", patches=[PRICE])
    base = f"{fork.image}-base"
    for tag in ("v1", "v2"):
        container = docker("create", f"{base_name}:{tag}", "sh")
        docker("commit", f"--change=LABEL {OCI}.revision=upstreams", container, f"{base}:{tag}")
        docker("rm", container)
    fork.edit("Dockerfile", base_name, base)
    labels = labels_of(fork.gate().json["artifact"])
    assert labels[f"{OCI}.revision"] == ""
    assert labels[f"{OCI}.base.digest"] == docker("inspect", "--format={{.Id}}", f"{base}:v1")

    repo = Repo(fork.root)
    fork("bump", "v2")
    repo.commit("Bump")
    assert list(fork.gate().arms) == ["candidate"]
    repo.commit("Record the gate")
    fork("retire")


@on_docker
def test_a_published_version_is_replaced_only_on_request(make_fork, registry, tmp_path):
    fork = make_fork(at="v1")
    v1, v2, stable = (f"{fork.image}:{tag}" for tag in ("v1", "v2", "stable"))
    fork.gate()
    fork("promote", "--to", v1, stable)
    fork("promote", "--to", v1)
    fork.refuses("promote", "--to", stable, v2, "--replace", saying="reads as upstream's v2")
    first = registry.manifest(v1).content

    fork("bump", "v2")
    fork.gate()
    fork.refuses("promote", "--to", stable, v2, v1, "--own-version", saying="--replace")
    with Registry.running(tmp_path) as stopped:
        unreachable = f"{stopped.host}/shop:v2"
    fork.refuses("promote", "--to", stable, unreachable, saying="could not tell", expect=3)
    assert registry.manifest(v2) is None
    assert registry.manifest(v1).content == registry.manifest(stable).content == first

    fork("promote", "--to", v2, stable)
    fork("promote", "--to", v1, "--replace", "--own-version")
    assert registry.manifest(v1).content == registry.manifest(stable).content != first


@on_docker
def test_promote_warns_of_a_newer_gate_that_sent_no_request(make_fork):
    start = "test ! -e /weather/no-gpu && exec python3 -S -m shop {port}"
    fork = make_fork(command=["sh", "-c", start], at="v1")
    fork.gate()
    (fork.weather / "no-gpu").touch()
    newer = fork.gate(expect=1).json["receipt"]
    promoted = fork("promote", "--to", f"{fork.image}:live", "--json")
    assert f"was passed over: {newer}" in promoted.err


@on_docker
def test_an_image_whose_patch_is_only_commented_out_does_not_ship(make_fork, registry, shop):
    fork = make_fork(at="v1")
    fork.gate()
    patch, commit = shop.patches[NAME]
    listed = {"series": f"# {NAME}\n", "upstream.map": f"{NAME} {commit}\n"}
    write_files(fork.root, listed | {f"patches/{NAME}": patch})
    fork.refuses("promote", "--to", f"{fork.image}:live", saying=f"{NAME} is not in series")
    assert registry.manifest(f"{fork.image}:live") is None


@pytest.mark.parametrize(
    ("tags", "is_version"),
    [
        ("v1 1.4 1.4.0-fork.2 b4120 2026-01-31 sha-9f3c1ab stable-1.4 nightly-20260131", True),
        ("trixie latest-trixie main-abc1234 latest.2", True),
        ("stable-vllm0.1.0 prod-r12 stable-rc1 nightly-build42 stable-cuda12-r3 cuda12", True),
        ("stable-py311 latest-cu124-ubuntu22.04 edge-x86_64 main-rocm6.2.1-gpu", False),
        ("stable latest live canary gpu latest-cuda12.4 stable-arm64", False),
    ],
)
def test_which_tags_hold_a_version(tags, is_version):
    assert [tag for tag in tags.split() if holds_version(tag, "trixie") != is_version] == []


@pytest.mark.parametrize(
    ("pin", "tags", "release"),
    [
        ("v0.1.0", "v0.2.0 0.2.0 0.2 V0.2.0-fork.1 stable-vllm0.2.0 0.2.0-cuda12.4", "v0.2.0"),
        ("v0.1.0", "v0.1.0 0.1 v0 0.2.0-vllm0.1.0 v0.1.0-rc9 v0.2.01 10.2.0 prod-r12", None),
        ("v0.1.0", "stable nightly latest-cuda12.4 3.0.0", None),
        ("v0.1.1", "v0.1.10", "v0.1.10"),
        ("v0.1.1", "v0.1.0", "v0.1.0"),
        ("v0.2.0", "v0.2.0rc1 0.2.0-rc.1", "v0.2.0rc1"),
        ("v0.2.0rc1", "v0.2.0", "v0.2.0"),
        ("v0.2.0rc1", "0.2.0-rc1", None),
        ("b41", "b42 server-b42 42", "b42"),
        ("b41", "b41-42 build42", None),
        ("curl-8_1_0", "8.2.0", "curl-8_2_0"),
        ("trixie", "buster-slim", "buster"),
        ("trixie", "nightly trixie-2", None),
    ],
)
def test_which_tags_name_another_release(pin, tags, release):
    names = "v0.1.0 v0.1.1 v0.1.10 v0.2.0rc1 v0.2.0 v12.4 chart-3.0.0 nightly b41 b42 buster trixie"
    upstream = {name: f"{n:040}" for n, name in enumerate([*names.split(), "curl-8_2_0", pin])}
    found = {tag: other_release(tag, pin, upstream[pin], upstream) for tag in tags.split()}
    assert found == dict.fromkeys(tags.split(), release)
