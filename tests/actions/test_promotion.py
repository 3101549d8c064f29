"""With a registry, the workflows build once, gate by digest, and promote that very image."""

import uuid

import pytest

from tests.actions.shop import PATCH, PROBE, SERVER, Shop
from tests.gate.engine import LABEL, Registry, docker
from tests.support.repo import write_files
from tools import base_image

# A folder stands in for the image of each release.
DOCKERFILE = """\
FROM {base}
LABEL {label}
ARG BASE_TAG=v1.0
COPY . /overlay
RUN cp -r /overlay/releases/$BASE_TAG /app && for name in $(cat /overlay/series); do \\
    patch -d /app -p1 -F0 -i /overlay/patches/$name || exit 1; done
"""


@pytest.fixture
def label():
    yield (label := f"{LABEL}={uuid.uuid4().hex}")
    if images := docker("images", "--quiet", f"--filter=label={label}").split():
        docker("rmi", "--force", *dict.fromkeys(images), check=False)


@pytest.mark.docker
def test_the_image_that_passed_is_promoted_on_the_record(upstream, hub, label, tmp_path):
    shop = Shop(upstream, hub)
    shop.release("v1.1", fixed=True)
    files = {"Dockerfile": DOCKERFILE.format(base=base_image.ensure(), label=label)}
    for tag, total in (("v1.0", 9), ("v1.1", 10)):
        files[f"releases/{tag}/server.py"] = SERVER.format(surcharge=0)
        files[f"releases/{tag}/prices.py"] = f"TOTAL = {total}\n"
    write_files(shop.overlay, files)
    with Registry.running(tmp_path / "registry") as registry:
        hub.settings["vars"]["FORK_REGISTRY"] = registry.host
        shop.configure(
            image={"name": f"{registry.host}/shop", "installed": {"prices.py": "/app/prices.py"}},
            gate={
                "port": 80,
                "command": ["python3", "/app/server.py", "80", ""],
                "probes": [PROBE],
            },
        )
        hub.run("fork-watch.yml", "schedule")
        hub.run_dispatched()
        hub.close(1, merge=True)

        (hub.folder / "protected").touch()
        release = f"{registry.host}/shop:1.1"
        hub.run("fork-promote.yml", inputs={"image": release})
        events = shop.events(hub.pulls[1]["head"])
        assert [e["kind"] for e in events] == ["bumped", "built", "gated", "retired", "promoted"]
        assert events[3]["patch"] == PATCH
        assert len({event["artifact"] for event in events[1:]}) == 1
        passed = registry.manifest(release).content

        container = docker("create", release, "sh")
        docker("commit", container, release)
        docker("rm", container)
        docker("push", release)
        refused = hub.run("fork-promote.yml", inputs={"image": release}, fails=True)
        assert "--replace" in refused.log
        hub.run("fork-promote.yml", inputs={"image": release, "replace": True})
        assert registry.manifest(release).content == passed
