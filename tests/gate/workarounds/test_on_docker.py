"""What is left after `retire` is what was gated, so that very image is promoted."""

import pytest
import yaml

from tests.gate.engine import docker, docker_fork
from tests.gate.shop import probe
from tests.gate.workarounds.forms import GUARD, entry
from tests.support.repo import write_files

pytestmark = pytest.mark.docker
START = """\
import os, runpy, sys
if "--no-feature" in sys.argv and "held back" in open("/fork/held.txt").read():
    os.environ["FEATURE"] = "off"
runpy.run_module("shop", run_name="__main__")
"""
DOCKERFILE = """\
ARG BASE_TAG=v1
FROM {base}:${{BASE_TAG}}
COPY . /fork/
ENV WORD=old
CMD exec python3 -S /fork/start.py 8000
"""


def test_lines_and_flags_leave_the_image_that_is_promoted(tmp_path, shop, base_name, registry):
    word = probe("word", "/env", "old", guards="word")
    guard = GUARD | {"guards": ["flag", "held"]}
    fork = docker_fork(tmp_path, shop, base_name, registry, [guard, word], at="v1", patches=())
    fork.configure(command=None)
    workarounds = {
        "flag": entry(shop, "args"),
        "held": entry(shop, {"lines": {"file": "held.txt", "text": "held back"}}),
        "word": entry(
            shop, {"lines": {"file": "Dockerfile", "text": "ENV WORD=old"}}, until="none"
        ),
    }
    with (fork.root / "fork.yaml").open("a") as file:
        yaml.safe_dump({"workarounds": workarounds}, file)
    dockerfile = DOCKERFILE.format(base=base_name)
    write_files(fork.root, {"Dockerfile": dockerfile, "start.py": START, "held.txt": "held back\n"})

    fork("bump", "v2")
    fork("build", "--no-stamp", "--jobs=4")
    gated = fork.gate("--prebuilt")
    assert gated.verdicts == {"flag": "retirable", "held": "retirable", "word": "required"}
    live = f"{fork.image}:live"
    fork.refuses("promote", "--to", live, saying="a retirement is still pending")
    fork("retire")
    assert (fork.root / "held.txt").read_text() == ""
    assert fork("promote", "--to", live, "--json").json["artifact"] == gated.json["artifact"]
    assert docker("run", "--rm", live, "sh", "-c", "cat /fork/held.txt; echo $WORD") == "old"
