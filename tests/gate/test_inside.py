"""The gate in a box that was started from the image: a fork's whole route, and the wrong boxes."""

import os
import shutil

import pytest
import yaml

from fork.gate.images.stamp import Stamp, fingerprint
from fork.gate.inside import swaps
from fork.gate.inside.proof import Proof
from fork.git.files import File
from tests.gate.box import Box, images_of
from tests.gate.engine import docker, docker_fork
from tests.gate.shop import NAME, PRICE, name_probe, price_probe, probe
from tests.support.cli import fork
from tests.support.repo import Repo, contents, write_files

# A compiled module that Python never checks against its source is the stalest there can be.
DOCKERFILE = """\
ARG BASE_TAG=v1
FROM {base}:${{BASE_TAG}}
WORKDIR /app/shop
ENTRYPOINT ["python3", "-S", "-m", "shop"]
CMD ["8000"]
COPY fork/patches motd /patches/
RUN for name in $(ls /patches | grep -v motd); do patch -d /app -p1 -i /patches/$name; done; \\
    python3 -m compileall -q --invalidation-mode unchecked-hash /app
USER 1000
ENV WORD=held
"""
WORKFLOW = ".github/workflows/image.yml"


def settings_for(shop, registry):
    as_user = {"path": "/file", "expect": {"body_contains": "Uid:\t1000"}}
    return {
        "image": {
            "name": f"{registry.host}/inside",
            "dockerfile": "docker/Dockerfile.shop",
            "context": "..",
            "installed": {"shop/": "/app/shop/"},
        },
        "workarounds": {
            "no-feature": {
                "reason": "the price is off",
                "until": shop.patches[PRICE][1],
                "env": {"FEATURE": "off"},
            },
            "held-word": {
                "reason": "ours",
                "until": "none",
                "lines": {"file": "docker/Dockerfile.shop", "text": "ENV WORD=held"},
            },
        },
        "gate": {
            "ready": {"path": "/health", "timeout": 60},
            "env": {"FILE": "/proc/self/status"},
            "log": {"must_appear": ["listening in /app/shop"]},
            "profiles": {
                "ours": {"command": ["{port}"], "until": {"v1": {"env": {"OLD": "{tag}"}}}}
            },
            "probes": [
                {"name": "as-the-image-says", "http": as_user},
                price_probe(guards="no-feature", profile="ours", signature="total is off"),
                name_probe(profile="ours"),
                probe("word", "/env", "held", guards="held-word", profile="ours"),
            ],
        },
    }


@pytest.mark.docker
def test_from_adoption_to_promotion(tmp_path, shop, base_name, registry):
    top = Repo(tmp_path / "top").path
    root, results = top / "fork", tmp_path / "results"
    theirs = {"FORK.md": "Ours\n", "motd": "Hello\n", WORKFLOW: "env: {TAG: v1}\n"}
    theirs["fork/docker/Dockerfile.shop"] = DOCKERFILE.format(base=base_name)
    write_files(top, theirs | {f"fork/patches/{NAME}": shop.patches[NAME][0]})
    write_files(root, {".gitignore": "*.tmp\n"})
    fork(root, "adopt", "patches", "--upstream", shop.path, "--tag", "v1")
    config = yaml.safe_load((root / "fork.yaml").read_text()) | settings_for(shop, registry)
    config["pins"].append({"file": f"../{WORKFLOW}", "pattern": "TAG: {tag}"})
    write_files(root, {"fork.yaml": yaml.safe_dump(config)})
    fork(root, "check")

    def inside(image):
        with Box.started(image, root, results, "--env=FEATURE=off") as box:
            ran = box.gate().json
        return [arm["name"] for arm in ran["arms"]], [arm["name"] for arm in ran["elsewhere"]]

    def join(expect=0):
        joined = fork(root, "gate", "--join", results, "--json", expect=expect).json
        return joined, {each["name"]: each["verdict"] for each in joined["patches"]}

    fork(root, "bump", "v2")
    images = images_of(fork(root, "build", "--push", "--json"))
    assert inside(images["control-v1"])[0] == ["control-v1", "control-v1-minus-no-feature"]
    assert inside(images["candidate"]) == (["candidate", "minus-0002-name"], ["minus-held-word"])
    join(expect=3)
    fork(root, "retire", expect=1)
    assert inside(images["minus-held-word"]) == (["minus-held-word"], [])
    assert join()[1] == {"no-feature": "retirable", NAME: "required", "held-word": "required"}
    assert "FEATURE" in fork(root, "retire").text

    shutil.rmtree(results)
    fork(root, "bump", "v3")
    config = yaml.safe_load((root / "fork.yaml").read_text())
    config["gate"]["leave_out"] = "proposed"
    write_files(root, {"fork.yaml": yaml.safe_dump(config)})
    old, images = images, images_of(fork(root, "build", "--push", "--json"))
    with Box.started(old["candidate"], root, results) as box:
        assert "it was built at v2" in box.gate(expect=1).err
    assert inside(images["candidate"]) == (["candidate"], [])  # the first gate was its control
    joined, verdicts = join()
    assert (verdicts[NAME], joined["reference"]) == ("retirable", images["candidate"])
    assert fork(root, "retire", "--json").json["retired"] == [NAME]

    docker("rmi", "--force", joined["artifact"])
    [target] = fork(root, "promote", "--to", f"{registry.host}/inside:v3", "--json").json["targets"]
    assert images["candidate"].endswith(target["digest"])
    assert (top / WORKFLOW).read_text() == "env: {TAG: v3}\n"
    fork(root, "check")


@pytest.mark.docker
def test_no_wrong_box_passes_and_a_kill_is_put_right(tmp_path, shop, base_name, registry):
    # On the arm without the patch, this kills the gate, which is the shell's parent.
    killer = (
        "! test -e /tmp/kill || grep -q 3 /app/shop/price.py || { rm /tmp/kill; kill -9 $PPID; }"
    )
    made = docker_fork(
        tmp_path, shop, base_name, registry, [price_probe()], at="v1", volumes=[],
        before=["sh", "-c", killer],
    )  # fmt: skip
    image, results = images_of(made("build", "--json"))["candidate"], tmp_path / "results"
    with Box.started(f"{base_name}:v1", made.root, results) as box:
        assert "no image of `fork build`" in box.gate(expect=1).err
    with Box.started(image, made.root, results, "--read-only", "--tmpfs=/tmp") as box:
        assert "read-only" in box.gate(expect=3).err

    with Box.started(image, made.root, results, mode="rw") as box:
        assert "run as root" in box.gate("--user=1000:1000", expect=3).err
        box.sh(
            "cp /app/shop/price.py /bin/tr /tmp; echo 'TOTAL = 2' >/app/shop/price.py; rm /bin/tr"
        )
        refusal = box.gate(expect=1).err
        assert "/app/shop/price.py was changed" in refusal and "/bin/tr is missing" in refusal
        box.sh("cp /tmp/price.py /app/shop; cp /tmp/tr /bin; : >/tmp/kill")
        made.edit(f"patches/{PRICE}", "+TOTAL = 3", "+TOTAL = 4")
        assert f"{PRICE} changed" in box.gate(expect=1).err
        made.edit(f"patches/{PRICE}", "+TOTAL = 4", "+TOTAL = 3")
        assert list(results.iterdir()) == []

        box.gate(expect=137)
        assert box.sh("cat /app/shop/price.py") == "TOTAL = 2"
        assert "no result for minus" in made("gate", "--join", results, expect=3).text
        killed = contents(results)
        assert box.gate().json["restored"] == 1
        assert (
            box.sh("cat /app/shop/price.py; ls -A /app/shop | grep -c forkgate || :")
            == "TOTAL = 3\n0"
        )
    assert made.gate("--join", results).verdicts == {PRICE: "required"}

    other = made.copy_to(tmp_path / "other")
    for event in other.root.glob("ledger/*-gated-*"):
        event.unlink()
    write_files(tmp_path / "mixed", killed)
    shutil.copy(next(results.glob("minus-*.json")), tmp_path / "mixed")
    assert "from another run" in other("gate", "--join", tmp_path / "mixed", expect=3).text


IMAGE = {
    "app/shop/a.py": "a",
    "app/shop/data.db": "d",
    "lib/site-packages/dep/b.py": "b",
    "lib/libc.so": "c",
    "etc/hosts": "h",
    "models/note": "m",
}


@pytest.mark.parametrize(
    ("changes", "may_differ", "is_refused"),
    [
        (
            {"etc/hosts": "x", "opt/forkgate/site-packages/c.py": "x", "app/shop/a.log": ""},
            [],
            False,
        ),
        ({"models/note": None, "app/shop/__pycache__/a.pyc": "x"}, [], False),
        ({"lib/libc.so": "x", "app/shop/data.db": "x"}, ["/lib/*.so", "/app/shop/"], False),
        ({"app/shop/a.py": "x"}, ["/"], True),
        ({"app/shop/data.db": "x"}, [], True),
        ({"app/shop/a/__init__.py": "x"}, [], True),
        ({"app/shop/removed.txt": "x"}, [], True),
        ({"app/sitecustomize.py": "x"}, [], True),
        ({"lib/site-packages/dep/b.py": "x"}, [], True),
        ({"lib/site-packages/new.pth": "x"}, [], True),
        ({"lib/libc.so": None}, [], True),
    ],
)
def test_what_a_box_may_change(tmp_path, changes, may_differ, is_refused):
    write_files(tmp_path, IMAGE)
    files = {}
    for path in IMAGE:
        with (tmp_path / path).open("rb") as file:
            files[f"/{path}"] = fingerprint(file, 1)
    mounts = "1 0 0:1 / / rw\n2 1 0:2 / /models ro\n3 1 0:3 / /lib/site-packages/dep ro\n"
    write_files(tmp_path, changes | {"proc/self/mountinfo": mounts})
    stamp = Stamp("", [], [], {}, "/", "", 8000, files)
    proof = Proof(stamp, ["/app/shop/"], ["/app/shop/removed.txt"], may_differ, tmp_path)
    assert list(proof.differences()) == [f"/{path}" for path in changes] * is_refused
    assert proof.foreign_caches() == [tmp_path / path for path in changes if ".pyc" in path]


def test_files_come_back_wherever_a_kill_falls(tmp_path, monkeypatch):
    write_files(tmp_path, {"a.py": "a", "__pycache__/a.cpython-3.pyc": "old", "gone.py": "gone"})
    before = contents(tmp_path), (tmp_path / "a.py").stat().st_mtime_ns

    class Killed(BaseException):
        pass

    def dying(function):
        def call(*arguments, **keywords):
            if not next(steps, False):
                raise Killed
            return function(*arguments, **keywords)

        return call

    arm = {tmp_path / "a.py": File(b"b"), tmp_path / "gone.py": None, tmp_path / "n/e/w": File(b"")}
    for count in range(100):
        steps, lower, upper = iter([True] * count), swaps.Swaps(0), swaps.Swaps(1)
        with monkeypatch.context() as patch:
            for name in ("rename", "replace", "unlink", "mkdir", "utime", "rmdir"):
                patch.setattr(os, name, dying(getattr(os, name)))
            try:
                lower.make(arm)
                assert not [*tmp_path.glob("__pycache__/a.*")]
                (tmp_path / "__pycache__/a.cpython-3.pyc").write_text("the arm's")
                upper.make({tmp_path / "a.py": File(b"c"), tmp_path / "gone.py": File(b"d")})
                upper.undo()
                lower.undo()
                break
            except Killed:
                pass
        swaps.put_back([str(tmp_path)])
        assert (contents(tmp_path), (tmp_path / "a.py").stat().st_mtime_ns) == before
    assert 15 < count < 99
    assert contents(tmp_path) == before[0]
