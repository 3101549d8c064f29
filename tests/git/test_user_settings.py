"""The user's git configuration may say how to reach upstream, and never what upstream holds."""

import base64
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from fork.errors import Undetermined
from fork.git.runner import run_git
from fork.git.upstream import open_upstream
from tests.support.cli import fork, write_overlay
from tests.support.story import source

PULLS = "+refs/pull/*/head:refs/remotes/origin/pr/*"


@pytest.fixture
def configure(tmp_path, monkeypatch):
    def write(text):
        (tmp_path / "gitconfig").write_text(text)
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))

    return write


@pytest.fixture
def url(upstream):
    """Pull request 8 has two commits, and 7 is the first of them."""
    upstream.commit("Start", {"a.py": source("a"), "b.py": source("b")}, tag="v1")
    for number, name in ((7, "a"), (8, "b")):
        head = upstream.commit(f"Fix {name}", {f"{name}.py": source(name, l5=f"fixed_{name} = 1")})
        upstream.git("update-ref", f"refs/pull/{number}/head", head)
    upstream.git("reset", "-q", "--hard", "v1")
    return upstream.url


@pytest.mark.parametrize(
    "setting",
    [
        f'[remote "origin"]\nfetch = {PULLS}',
        '[remote "origin"]\nfetch = +refs/pull/*/head:refs/tags/pr/*',
        '[remote "origin"]\nurl = /nowhere',
        '[remote "origin"]\nuploadpack = false',
        "[transfer]\nhideRefs = refs/tags",
        "[protocol]\nversion = 0",
    ],
)
def test_no_setting_changes_the_mirror(url, tmp_path, configure, setting):
    configure(f"{setting}\n")
    for _ in ("clone", "fetch"):
        mirror = open_upstream(url, relative_to=tmp_path)
        assert list(mirror.refs) == ["refs/heads/main", "refs/tags/v1"]
    assert mirror.read_files(mirror.tags["v1"])["a.py"].data.decode() == source("a")


@pytest.mark.parametrize(
    "variables",
    [
        {"PARAMETERS": f"'remote.origin.fetch={PULLS}'"},
        {"COUNT": "1", "KEY_0": "remote.origin.fetch", "VALUE_0": PULLS},
    ],
)
def test_a_pull_request_is_added_whole(url, tmp_path, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    overlay = write_overlay(tmp_path / "overlay", url, "v1")
    fork(overlay, "add", "pr:8")
    added = "".join(path.read_text() for path in overlay.glob("patches/*"))
    assert "+fixed_a" in added
    assert "+fixed_b" in added


def test_a_mirror_that_was_filled_under_such_a_refspec_is_cleaned(url, tmp_path):
    mirror = open_upstream(url, relative_to=tmp_path)
    run_git(f"--git-dir={mirror.git_dir}", "fetch", "origin", PULLS, user_config=True)
    assert list(open_upstream(url, relative_to=tmp_path, offline=True).branches) == [
        "refs/heads/main"
    ]


def test_a_url_is_still_rewritten_even_from_a_conditional_include(url, tmp_path, configure):
    alias = (tmp_path / "alias").as_uri()
    (tmp_path / "more").write_text(f'[url "{url}"]\ninsteadOf = {alias}\n')
    configure(f'[includeIf "hasconfig:remote.*.url:{alias}"]\npath = more\n')
    for _ in ("clone", "fetch"):
        assert list(open_upstream(alias, relative_to=tmp_path).tags) == ["v1"]


def test_a_proxy_a_header_and_a_credential_helper_are_used(tmp_path, configure, monkeypatch):
    heard = []

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append((self.path, self.headers["X-Team"], self.headers["Authorization"]))
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.end_headers()

    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{proxy.server_port}"
        helper = "!f() { echo username=me; echo password=$(git config --global my.token); }; f"
        configure(
            f"[http]\nproxy = {address}\nextraHeader = X-Team: ours\nsslVerify\n"
            f'[credential]\nhelper = "{helper}"\n[my]\ntoken = sesame\n'
        )
        with pytest.raises(Undetermined, match="could not fetch"):
            open_upstream(f"{address}/up.git", relative_to=tmp_path)
        proxy.shutdown()
    target, team, credentials = heard[-1]
    assert target.startswith(address)  # only a proxy is sent the whole URL
    assert (team, credentials) == ("ours", f"Basic {base64.b64encode(b'me:sesame').decode()}")


def test_commands_are_logged_without_secrets(url, tmp_path, configure, caplog):
    private = "https://me:sesame@127.0.0.1/up.git"
    configure(
        f'[url "{url}"]\ninsteadOf = {private}\n[http]\nextraHeader = X-Token: sesame\n'
        '[credential]\nhelper = "!echo password=sesame"\n'
    )
    with caplog.at_level("DEBUG", logger="fork"):
        open_upstream(private, relative_to=tmp_path)
    assert "--bare --filter=blob:none -o origin -- https://127." in caplog.text
    assert "sesame" not in caplog.text
    assert "core.hooksPath" not in caplog.text
