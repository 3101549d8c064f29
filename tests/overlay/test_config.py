import codecs

import pytest
import yaml

from fork.errors import BadInput
from fork.overlay.config.file import ConfigFile

pytestmark = pytest.mark.libraries

CLEAN = """\
version: 1
upstream:  # where it comes from
  url: https://example.com/server
  tag: 1.10  # not a number
gate:
  runtime: process
  command: [serve, 8000]
  env: {WORKERS: 4, DEBUG: yes}
  probes:
    - name: one
      http:
        path: /
        json: {answer: no, day: 2026-01-02, n: 1.5, on: true, nothing: null, quoted: "1"}
"""
COMMIT = "1234567" + "8" * 33
STYLES = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf-16": lambda text: codecs.BOM_UTF16_LE + text.encode("utf-16-le"),
    "tab indents": lambda text: text.replace("  ", "\t").encode(),
    "tab after colon": lambda text: text.replace(": ", ":\t").encode(),
    "blank lines": lambda text: text.replace("\ngate", "\n\t\n\ngate").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}


def error_in(text):
    with pytest.raises(BadInput) as raised:
        ConfigFile(text if isinstance(text, bytes) else text.encode())
    return str(raised.value)


def test_the_wanted_type_decides_what_a_value_is():
    config = ConfigFile(CLEAN.encode()).config
    assert config.upstream.tag == "1.10"
    assert config.gate.command == ["serve", "8000"]
    assert config.gate.env == {"WORKERS": "4", "DEBUG": "yes"}
    assert config.gate.probes[0].http.json == {
        "answer": "no",
        "day": "2026-01-02",
        "n": 1.5,
        "on": True,
        "nothing": None,
        "quoted": "1",
    }


@pytest.mark.parametrize("style", STYLES)
def test_a_file_as_people_save_it_is_read_alike_and_keeps_its_style(style):
    save = STYLES[style]
    file = ConfigFile(save(CLEAN))
    assert file.config == ConfigFile(CLEAN.encode()).config
    file.set_pin("v2", "abc" + COMMIT[3:])
    edited = CLEAN.replace("1.10", "v2").replace("\ngate", f"\n  commit: abc{COMMIT[3:]}\ngate")
    assert file.render().replace(b"commit: ", b"commit:\t") == save(edited).replace(
        b"commit: ", b"commit:\t"
    )


@pytest.mark.parametrize(
    "upstream",
    [
        "{url: é, tag: v1}",
        "\n  tag: 'v1'\n  url: u",
        '\n  url: u\n  commit: "ABCDEF0"\n  tag: &pin v1',
        "\n  url: u\n  tag:\n    v1\n  commit:  # filled in by bump",
    ],
)
@pytest.mark.parametrize("tag", ["1.10", "37", "no", "release/it's#1"])
def test_the_pin_is_written_as_text_for_any_reader(upstream, tag):
    file = ConfigFile(f"upstream: {upstream}\n".encode())
    file.set_pin(tag, COMMIT)
    pin = yaml.safe_load(file.render())["upstream"]
    assert (pin["tag"], pin["commit"]) == (tag, COMMIT)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (
            "  runtime:",
            "  runtme:",
            "fork.yaml:6: unknown key `runtme` in `gate`; the nearest valid key is `runtime`",
        ),
        (
            "gate:",
            "upstream: {}\ngate:",
            "fork.yaml:5: `upstream` is repeated; it is already on line 2",
        ),
        ("on: true", "n: 2", "fork.yaml:13: `n` is repeated"),
        ("process", "podman", "fork.yaml:6: `gate.runtime` must be docker or process"),
        ("[serve, 8000]", "serve 8000", "fork.yaml:7: `gate.command` must be a list"),
        ("      http:", "      repeat: 0\n      http:", "fork.yaml:11: `gate.probes[0].repeat`"),
        ("  url: https://example.com/server\n", "", "fork.yaml:2: `upstream` lacks `url`"),
        ("gate:", "  commit: xyz\ngate:", "fork.yaml:5: `upstream`: `commit` must be"),
        (
            "gate:",
            "paths: {series: ../s}\ngate:",
            "fork.yaml:5: `paths`: '../s' must be a path inside",
        ),
        ("version: 1", "new: x\nversion: 2", "fork.yaml:2: is of version 2"),
        ("8000]", "8000", "fork.yaml:8: is not valid YAML"),
    ],
)
def test_an_error_names_the_line(old, new, said):
    assert error_in(CLEAN.replace(old, new)).startswith(said)


def test_anchors_and_merges_work():
    text = (
        CLEAN.replace("- name: one", "- &first\n      name: one")
        + "    - {<<: *first, name: two}\n"
    )
    one, two = ConfigFile(text.encode()).config.gate.probes
    assert (two.name, two.http) == ("two", one.http)


def test_limits_are_refused_by_name():
    assert "50 levels" in error_in("a: " + "[" * 100_000)
    assert "50 levels" in error_in("a: &loop [*loop]")
    bomb = "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))
    assert "aliases are expanded" in error_in("a0: &a0 x\n" + bomb)
    assert error_in(b"upstream:\n  url: caf\xe9\n").startswith("fork.yaml:2: is not UTF-8")
