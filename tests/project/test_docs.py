"""The docs' transcripts are run, and every other command that they give is parsed."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from fork.cli import main
from fork.gate.config import problems
from fork.ledger.ledger import Ledger
from fork.overlay.overlay import Overlay
from tests.gate.upstream_tests.library import FIRST, FIX
from tests.support.cli import fork
from tests.support.repo import Repo, write_files

ROOT = Path(__file__).parents[2]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text()
    for path in [ROOT / "README.md", ROOT / "FORK.md", *sorted(ROOT.glob("docs/*.md"))]
}
COMMANDS = {name: main.load_command(name) for name in main.COMMANDS}
READER = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in {"NAME": "Reader", "EMAIL": "reader@example.com"}.items()
}


def blocks(text, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", text)


def pattern_of(shown):
    """A line of `...` stands for any lines."""
    return "".join(
        "(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in shown.splitlines()
    )


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if blocks(text, "console")])
def test_a_transcript_is_what_the_commands_print(page, tmp_path, preload):
    """Each page runs beside the sample upstream, in the sample overlay unless it starts its own."""
    folder, upstream = tmp_path / "fork", tmp_path / "parrot.git"
    subprocess.run([sys.executable, ROOT / "tools/sample-upstream", upstream], check=True)
    folder.mkdir()
    transcript = "".join(blocks(PAGES[page], "console"))
    if not re.search(r"(?m)^\$ fork (init|adopt) ", transcript):
        names = ("patches", "series", "upstream.map", "Dockerfile")
        subprocess.run(["cp", "-r", *(ROOT / name for name in names), folder], check=True)
        config = (ROOT / "fork.yaml").read_text().replace("runtime: docker", "runtime: process")
        (folder / "fork.yaml").write_text(config.replace(".sample/upstream.git", str(upstream)))
    write_files(tmp_path, {"bin/fork": f'#!/bin/sh\nexec {shlex.join(preload("fork"))} "$@"\n'})
    (tmp_path / "bin/fork").chmod(0o755)
    path = os.pathsep.join(
        [f"{tmp_path}/bin", str(Path(sys.executable).parent), os.environ["PATH"]]
    )
    env = os.environ | READER | {"PATH": path}
    for typed, shown in re.findall(r"(?m)^\$ (.*\n(?:> .*\n)*)((?:(?!\$ ).*\n)*)", transcript):
        command = typed.replace("\n> ", "\n")
        done = subprocess.run(
            command, shell=True, cwd=folder, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{command}{done.stdout}{done.stderr}"
        assert re.fullmatch(pattern_of(shown), done.stdout), f"{command}{done.stdout}"


@pytest.mark.parametrize("page", PAGES)
def test_commands_flags_and_links_exist(page):
    text = PAGES[page]
    for name, rest in re.findall(
        r"(?m)(?:`|^\$ |^)fork ([a-z]+)\b([^`\n#|>]*)(?:`|$|#|>)",
        "\n".join([*re.findall(r"`[^`\n]+`", text), *blocks(text, "(?:sh|console|text)")]),
    ):
        known = {option for parameter in COMMANDS[name].params for option in parameter.opts}
        flags = {word.partition("=")[0] for word in shlex.split(rest) if word.startswith("--")}
        assert flags <= known | {"--help"}, f"fork {name}{rest}"
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = (ROOT / page).parent / target if target else ROOT / page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_gate_and_probe_pages_open_with_the_example_that_the_first_bump_runs():
    settings = re.findall(r"(?ms)^> gate:.*?(?=^> END)", PAGES["docs/bump.md"])[0]
    tried = yaml.safe_load(re.sub(r"(?m)^> ", "", settings))
    assert yaml.safe_load(blocks(PAGES["docs/gate.md"], "yaml")[0]) == tried
    assert yaml.safe_load(blocks(PAGES["docs/probes.md"], "yaml")[0]) == tried["gate"]["probes"]


def test_the_readme_links_every_page():
    assert [p for p in PAGES if p != "README.md" and f"]({p})" not in PAGES["README.md"]] == []


def test_the_gpu_example_is_accepted(tmp_path):
    text = PAGES["docs/gpu-example.md"]
    names = sorted(set(re.findall(r"000\d-[\w-]+\.patch", text)))
    files = {
        "fork.yaml": blocks(text, "yaml")[0],
        "Dockerfile": blocks(text, "dockerfile")[0],
        "series": "\n".join(names),
    }
    overlay = Overlay(tmp_path, {path: content.encode() for path, content in files.items()})
    assert problems.problems(overlay, Ledger(overlay)) == []
    assert len(overlay.config.gate.probes) == 2


def test_the_quick_start_runs_and_writes_the_settings_that_the_docs_show(tmp_path, monkeypatch):
    """On a small library that stands in for the real one, with the same tags."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    upstream, folder = Repo(tmp_path / "upstream"), tmp_path / "fork"
    upstream.commit("Start", FIRST, tag="3.1.3")
    ours = {
        "77bde333": upstream.commit("Keep the half", FIX, tag="3.1.4"),
        "https://github.com/pallets/werkzeug": upstream.path,
    }
    folder.mkdir()
    for line in blocks(PAGES["README.md"], "sh")[1].splitlines():
        said = fork(folder, *(ours.get(w, w) for w in shlex.split(line, comments=True)[1:])).out
    assert "Retired 1 patch" in said
    written = yaml.safe_load((folder / "fork.yaml").read_text())
    assert yaml.safe_load(blocks(PAGES["docs/tests.md"], "yaml")[0]).items() <= written.items()
