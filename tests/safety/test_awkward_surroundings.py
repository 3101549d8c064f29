"""The main scenario, where the user's git and folders are as unhelpful as they can be."""

import yaml

from tests.safety.scenes import GATE, SERVER
from tests.support.repo import Repo, write_files
from tests.support.story import Story, source

CONFIG = """
[core]
autocrlf = true
abbrev = 4
quotePath = true
hooksPath = {home}/hooks
attributesFile = {home}/attributes
pager = false
[diff]
noprefix = true
context = 0
external = false
algorithm = patience
[color]
ui = always
[commit]
gpgSign = true
[gpg]
program = false
[log]
showSignature = true
[merge]
conflictStyle = zdiff3
[apply]
whitespace = error
[clone]
defaultRemoteName = elsewhere
[fetch]
pruneTags = true
[safe]
bareRepository = explicit
[i18n]
logOutputEncoding = UTF-16
"""
HOOKS = ["reference-transaction", "post-checkout", "pre-commit", "post-index-change"]


def test_from_init_to_retirement(tmp_path, monkeypatch):
    home = tmp_path / "résumé of a földer"
    story = Story(Repo(home / "up stream"), home / "my fork é")
    fix = story.fix("unused", {"a.py": source("a", l5="fixed = True")})
    story.upstream.commit("Shift", {"b é.py": "new\n", "b.py": "import os\n" + source("b")}, "v2")
    late = story.upstream.commit("Läte", {"b.py": "import os\n" + source("b", l15="late = 1")})
    url = story.upstream.url
    write_files(home, {"gitconfig": CONFIG.format(home=home), "attributes": "* -diff eol=crlf\n"})
    write_files(home, {f"hooks/{name}": "#!/bin/sh\nexit 1\n" for name in HOOKS})
    for name in HOOKS:
        (home / "hooks" / name).chmod(0o755)
    hostile = {"GIT_CONFIG_GLOBAL": home / "gitconfig", "FORK_CACHE_DIR": home / "cachè"}
    hostile |= {"LANGUAGE": "de", "LC_ALL": "de_DE.UTF-8", "GIT_DIFF_OPTS": "-u0"}
    hostile |= {"GIT_DIR": home / "nowhere", "GIT_INDEX_FILE": home / "nowhere/index"}
    for name, value in hostile.items():
        monkeypatch.setenv(name, str(value))

    story.folder.mkdir()
    story.fork("init", url, "v1")
    story.fork("add", fix)
    story.fork("add", late)
    config = story.read("fork.yaml") + yaml.safe_dump({"gate": GATE})
    write_files(story.folder, {"fork.yaml": config, "server.py": SERVER})
    story.fork("check")
    story.fork("bump", "v2", "--gate")
    story.fork("check")

    assert [e["kind"] for e in story.events()] == ["added", "added", "bumped", "gated", "retired"]
    [kept] = story.folder.glob("patches/*.patch")
    assert b"+++ b/b.py\n@@ -13,7 +13,7 @@" in kept.read_bytes()
    assert b"\r" not in kept.read_bytes()
