"""With a registry, the workflows build once, gate by digest, and promote that very image."""

import uuid

import pytest

from tests.actions.shop import PROBE, SERVER, Shop
from tests.gate.engine import LABEL, Registry, docker
from tests.support.repo import write_files
from tools import base_image

# A folder stands in for the image of each release.
DOCKERFILE = """\
FROM {base}
LABEL {label}
ARG BASE_TAG=v1.0
ARG INDEX
RUN test $INDEX = private-index
COPY . /overlay
RUN cp -r /overlay/releases/$BASE_TAG /app && for name in $(cat /overlay/series); do \\
    patch -d /app -p1 -F0 -i /overlay/patches/$name || exit 1; done
"""
KEY = '{\n  "private_key": "s3cret"\n}'


@pytest.fixture
def label():
    yield (label := f"{LABEL}={uuid.uuid4().hex}")
    if images := docker("images", "--quiet", f"--filter=label={label}").split():
        docker("rmi", "--force", *dict.fromkeys(images), check=False)


@pytest.mark.docker
def test_the_image_that_passed_is_promoted_on_the_record(upstream, hub, label, tmp_path):
    shop = Shop(upstream, hub)
    files = {"Dockerfile": DOCKERFILE.format(base=base_image.ensure(), label=label)}
    files["releases/v1.0/server.py"] = SERVER.format(surcharge=0)
    files["releases/v1.0/prices.py"] = "TOTAL = 9\n"
    write_files(shop.overlay, files)
    with Registry.running(tmp_path / "registry") as registry:
        hub.settings["vars"]["FORK_REGISTRY"] = registry.host
        hub.settings["vars"]["FORK_REGISTRY_USER"] = "someone"
        hub.settings["secrets"] = dict.fromkeys(("FORK_PUSH_TOKEN", "FORK_PULL_TOKEN"), KEY)
        hub.settings["secrets"]["FORK_VARIABLES"] = "INDEX=private-index"
        image = {"name": f"{registry.host}/shop", "installed": {"prices.py": "/app/prices.py"}}
        shop.configure(
            image=image | {"args": {"INDEX": "${INDEX}"}},
            gate={
                "port": 80,
                "command": ["python3", "/app/server.py", "80", ""],
                "probes": [PROBE],
                "leave_out": "proposed",
            },
        )
        hub.run("fork-gate.yml")

        (hub.folder / "protected").touch()
        release = f"{registry.host}/shop:1.0"
        hub.run("fork-promote.yml", inputs={"image": release})
        events = shop.events(hub.pulls[0]["head"])
        assert [e["kind"] for e in events] == ["built", "gated", "promoted"]
        assert len({event["artifact"] for event in events}) == 1
        passed = registry.manifest(release).content

        container = docker("create", release, "sh")
        docker("commit", container, release)
        docker("rm", container)
        docker("push", release)
        hub.run("fork-promote.yml", inputs={"image": release, "replace": "true"})
        assert registry.manifest(release).content == passed
        first, again = hub.remote.git("tag", "--list").split()
        assert (first, again) == ("promoted/1.0", f"promoted/1.0-{hub.runs}-1")
        assert hub.tip(f"{first}^{{commit}}") == hub.tip("main")
        assert f"{release}@sha256:" in hub.remote.git("tag", "-n1", "--list", first)
        assert not (hub.folder / "docker/config.json").exists()
