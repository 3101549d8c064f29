"""An overlay in a folder of a larger repository, and the settings of a real build."""

import pytest
import yaml

from tests.gate.engine import docker, docker_fork, use_buildkit
from tests.gate.shop import PRICE, general_probe
from tests.support.cli import fork, write_overlay
from tests.support.repo import Repo, contents, write_files

DOCKERFILE = "ARG BASE=v1\nFROM shop:${BASE}\nCOPY fork/patches /patches\n"
WORKFLOW = ".github/workflows/image.yml"


@pytest.fixture
def top(tmp_path):
    return Repo(tmp_path / "top").path


def overlay_in(top, shop, image=(), gate=(), dockerfile=DOCKERFILE):
    write_files(top, {"fork/Dockerfile": dockerfile, WORKFLOW: "env:\r\n  TAG: v1\r\n"})
    return write_overlay(
        top / "fork",
        shop.path,
        "v1",
        {PRICE: shop.patches[PRICE]},
        pins=[
            {"file": "Dockerfile", "pattern": "ARG BASE={tag}"},
            {"file": f"../{WORKFLOW}", "pattern": "TAG: {tag}"},
        ],
        image={"name": "shop", "context": ".."} | dict(image),
        gate={"ready": {"path": "/health"}, "probes": [general_probe()]} | dict(gate),
    )


def test_a_pin_may_be_anywhere_in_the_repository_and_nowhere_else(top, shop):
    root = overlay_in(top, shop)
    fork(root, "check")
    fork(root, "bump", "v1.1")
    assert (top / WORKFLOW).read_bytes() == b"env:\r\n  TAG: v1.1\r\n"

    (top / WORKFLOW).rename(beyond := top.parent / "image.yml")
    (top / WORKFLOW).symlink_to(beyond)
    before = contents(root), beyond.read_bytes()
    assert "outside the overlay's git repository" in fork(root, "bump", "v2", expect=2).err
    assert (contents(root), beyond.read_bytes()) == before


@pytest.mark.parametrize(
    ("settings", "saying"),
    [
        ({"image": {"context": "."}}, "set `context: ..`"),
        ({"image": {"context": "docker"}}, "docker is not a folder"),
        ({"dockerfile": f"{DOCKERFILE}COPY run.sh /\n"}, "copies run.sh, which is not in"),
        ({"dockerfile": f"{DOCKERFILE}COPY notes.txt /\n"}, "copies notes.txt, which is ignored"),
        ({"gate": {"probes": []}}, "a boot alone is not a pass"),
        ({"dockerfile": f"FROM a AS b\nCOPY c /\n{DOCKERFILE}COPY --from=b /c /\n"}, "copies c,"),
        ({"gate": {"probes": [{"name": "t", "command": ["ls", "{tree}"]}]}}, "uses {tree}"),
    ],
)
def test_check_finds_what_a_gate_would_meet_after_a_build(top, shop, settings, saying):
    write_files(top, {"notes.txt": "", ".dockerignore": "*.txt\n"})
    assert saying in fork(overlay_in(top, shop, **settings), "check", expect=1).text


def test_check_only_warns_where_a_gate_might_pass(top, shop):
    write_files(top, {".gitignore": "dist/\n"})
    more = f"FROM a AS unused\nCOPY gone /\n{DOCKERFILE}COPY dist fork/dist /dist\nCOPY *.whl /\n"
    gate = {"volumes": ["./cache:/cache"], "before": ["mkdir", "cache"]}
    root = overlay_in(top, shop, {"args": {"T": "${TOKEN}"}}, gate, f"{more}COPY --from=b /a /\n")
    token, volume = fork(root, "check", "--json").json["warnings"]
    assert "can read ${TOKEN}" in token["message"]
    assert volume["message"] == "the volume cache does not exist"


@pytest.mark.parametrize("dockerfile", ["fork/docker/Dockerfile.audio", "ours/app.Dockerfile"])
def test_adopt_lists_what_it_writes_and_makes_no_second_dockerfile_or_page(top, shop, dockerfile):
    theirs = {dockerfile: DOCKERFILE, "FORK.md": "Ours\n", "docker/Dockerfile": "FROM other\n"}
    write_files(top, theirs | {f"fork/patches/{PRICE}": shop.patches[PRICE][0]})
    before = contents(top)
    ran = fork(top / "fork", "adopt", "patches", "--upstream", shop.path, "--tag", "v1", "--json")
    new = {(top / path).resolve() for path in contents(top).keys() - before.keys()}
    assert {(top / "fork" / path).resolve() for path in ran.json["written"]} == new
    assert not {"Dockerfile", "FORK.md"} & {path.name for path in new}
    assert "../.github/workflows/fork-gate.yml" in ran.err
    head, _, example = (top / "fork/fork.yaml").read_text().partition("# image:")
    write_files(top, {"fork/fork.yaml": (text := f"{head}image:" + example.replace("\n# ", "\n"))})
    assert yaml.safe_load(text)["image"]["context"] == ".."
    fork(top / "fork", "check")
    fork(top / "fork", "bump", "v1.1")
    assert "ARG BASE=v1.1" in (top / dockerfile).read_text()


@pytest.mark.docker
def test_secrets_reach_the_build_and_not_the_image(
    tmp_path, shop, base_name, registry, monkeypatch
):
    use_buildkit(tmp_path, monkeypatch)
    monkeypatch.setenv("TOKEN", "open-sesame")
    probe = {"name": "device", "command": ["sh", "-c", "test -c /dev/other && cat /lengths"]}
    probe["signature"] = "^(?!11 6$)."
    made = docker_fork(
        tmp_path, shop, base_name, registry, [probe], at="v1", patches=(), server=False
    )
    made.configure(devices=["/dev/null:/dev/other", "/dev/zero:r"], ipc="private")
    platform = docker("version", "--format={{.Server.Os}}/{{.Server.Arch}}")
    keys = f"  platform: {platform}\n  secrets: ['id=a,env=TOKEN', 'id=b,src=../key']\n"
    made.edit("fork.yaml", "image:\n", f"image:\n{keys}")
    mounts = "--mount=type=secret,id=a --mount=type=secret,id=b"
    step = "a=$(cat /run/secrets/a) b=$(cat /run/secrets/b); echo $a; echo ${#a} ${#b} >/lengths"
    step += f" # {made.image}, so that no earlier run has it cached"
    made.edit(
        "Dockerfile",
        "done\n",
        f"done\nRUN {mounts} {step}\n",
    )
    assert "the secret b cannot be read" in made("gate", expect=3).text
    write_files(tmp_path, {"key": "secret"})
    image = made("build", "--json").json["artifact"]
    assert "${TOKEN}" in (made.root / ".fork/logs/candidate.log").read_text()
    monkeypatch.delenv("DOCKER_BUILDKIT")
    assert made.gate().json["artifact"] == image
    assert "sesame" not in docker("history", "--no-trunc", image) + docker("inspect", image)
