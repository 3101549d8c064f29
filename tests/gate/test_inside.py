"""The gate in a box that was started from the image: a fork's whole route, and the wrong boxes."""

import shutil

import pytest
import yaml

from tests.gate.box import Box, images_of
from tests.gate.engine import docker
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
# On the arm without the patch, this kills the gate, which is the shell's parent.
KILLER = "! test -e /tmp/kill || grep -q Shop /app/shop/name.py || { rm /tmp/kill; kill -9 $PPID; }"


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

    def inside(image, *options):
        with Box.started(image, root, results, "--env=FEATURE=off") as box:
            ran = box.gate(*options).json
        return [arm["name"] for arm in ran["arms"]], [arm["name"] for arm in ran["elsewhere"]]

    def join():
        joined = fork(root, "gate", "--join", results, "--json").json
        return joined, {each["name"]: each["verdict"] for each in joined["patches"]}

    fork(root, "bump", "v2")
    built = fork(root, "build", "--push", "--json")
    images = images_of(built)
    assert [arm["name"] for arm in built.json["arms"] if not arm["stamped"]] == ["minus-0002-name"]
    with Box.started(images["minus-0002-name"], root, results) as box:
        assert "no image of `fork build`" in box.gate(expect=1).err
    with Box.started(images["candidate"], root, results, "--read-only", "--tmpfs=/tmp") as box:
        assert "read-only" in box.gate(expect=3).err
    with Box.started(images["candidate"], root, results, "--env=FEATURE=off") as box:
        refuses_wrong_boxes(box, root)
        assert list(results.iterdir()) == []
        recovers_from_a_kill(box, root, results)
        ran = box.gate().json
    assert [arm["name"] for arm in ran["arms"]] == ["candidate", "minus-0002-name"]
    controls = ["control-v1", "control-v1-minus-no-feature"]
    assert inside(images["control-v1"]) == (controls, ["minus-held-word"])
    fork(root, "gate", "--join", results, expect=3)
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
    # The first gate was its control. With no file to change, it needs no root.
    assert inside(images["candidate"], "--user=1000:1000") == (["candidate"], [])
    joined, verdicts = join()
    assert (verdicts[NAME], joined["reference"]) == ("retirable", images["candidate"])
    assert fork(root, "retire", "--json").json["retired"] == [NAME]

    docker("rmi", "--force", joined["artifact"])
    [target] = fork(root, "promote", "--to", f"{registry.host}/inside:v3", "--json").json["targets"]
    assert images["candidate"].endswith(target["digest"])
    assert (top / WORKFLOW).read_text() == "env: {TAG: v3}\n"
    fork(root, "check")


def refuses_wrong_boxes(box, root):
    assert "run as root" in box.gate("--user=1000:1000", expect=3).err
    box.sh("cp -p /app/shop/name.py /bin/tr /tmp; echo >/app/shop/name.py; rm /bin/tr")
    refusal = box.gate(expect=1).err
    assert "/app/shop/name.py was changed" in refusal and "/bin/tr is missing" in refusal
    box.sh("cp -p /tmp/name.py /app/shop; cp -p /tmp/tr /bin")
    patch = (root / "patches" / NAME).read_text()
    write_files(root, {f"patches/{NAME}": patch.replace('"Shop"', '"SHOP"')})
    assert f"{NAME} changed" in box.gate(expect=1).err
    write_files(root, {f"patches/{NAME}": patch})


def recovers_from_a_kill(box, root, results):
    settings, mixed = (root / "fork.yaml").read_text(), results.with_name("mixed")
    config = yaml.safe_load(settings)
    config["gate"]["before"] = ["sh", "-c", KILLER]
    write_files(root, {"fork.yaml": yaml.safe_dump(config)})
    box.sh(": >/tmp/kill")
    box.gate(expect=137)
    assert box.sh("cat /app/shop/name.py") == 'TEXT = "shop"'
    write_files(mixed, contents(results))
    assert box.gate().json["restored"] == 2  # the source and its compiled module
    assert box.sh("cat /app/shop/name.py") == 'TEXT = "Shop"'
    assert "forkgate" not in box.sh("ls -AR /app")

    shutil.copy(next(results.glob("minus-*.json")), mixed)
    refusal = fork(root, "gate", "--join", mixed, expect=3).text
    assert "from another run" in refusal and "no result for minus" in refusal
    write_files(root, {"fork.yaml": settings})
