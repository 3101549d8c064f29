"""Reading `workarounds`, and editing it and its lines without disturbing anything else."""

import pytest

from fork.errors import BadInput
from fork.overlay import workaround_lines
from fork.overlay.config import workaround_edits as edits
from fork.overlay.config.file import ConfigFile
from fork.overlay.config.workarounds import Lines

pytestmark = pytest.mark.libraries

HEAD = "upstream: {url: u, tag: v1}  # ours\n"
A = "  # why a\n  a:\n    reason: r  # beside\n    until: pr:1\n    args:\n    - -x\n    # inside\n"
B = "  # why b\n  b:\n    reason: |\n      2\n\n      # lines\n    until: pr:2\n    env: {B: 1}\n"
C = "  c: {reason: é, until: none,\n      args: [-c]}  # c's\n"
TAIL = "\n# the gate\ngate: {}\n"
BLOCK = f"{HEAD}workarounds:  # all\n{A}\n{B}\n{C}{TAIL}"
ONE = "reason: r, until: pr:1, args: [-x]"
SAVED_AS = {
    "plain": str.encode,
    "windows": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode().rstrip(),
    "tabs": lambda text: text.replace("\n    ", "\n\t\t").replace("\n  ", "\n\t").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
}


def entries(data):
    return ConfigFile(data).config.workarounds


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize(("name", "gone"), [("a", A + "\n"), ("b", B + "\n"), ("c", "\n" + C)])
def test_an_entry_leaves_with_its_comments_and_comes_back_as_it_was(saved, name, gone):
    data = saved(BLOCK)
    proposed = edits.set_retiring(data, name, True)
    assert [n for n, each in entries(proposed).items() if each.retiring] == [name]
    assert edits.set_retiring(proposed, name, False) == data
    without = edits.remove(proposed, name)
    assert without == saved(BLOCK.replace(gone, ""))
    was = edits.written(proposed, name)
    assert edits.put_back(without, name, entries(data)[name], was) == data


def test_the_last_entry_leaves_the_section_and_its_heading():
    data = f"{HEAD}workarounds:  # all\n  # held back\n  a: {{{ONE}}}\n{TAIL}".encode()
    without = edits.remove(data, "a")
    assert without.decode() == f"{HEAD}workarounds: {{}}  # all\n  # held back\n{TAIL}"
    assert edits.put_back(without, "a", entries(data)["a"], edits.written(data, "a")) == data


@pytest.mark.parametrize(
    "now",
    [
        "",
        "workarounds:\n",
        f"workarounds:\n      z: {{{ONE}}}\n",
        f"workarounds: {{z: {{{ONE}}}}}\n",
    ],
)
def test_it_comes_back_into_a_file_that_was_rewritten(now):
    data, before = BLOCK.encode(), (HEAD + now).encode()
    back = edits.put_back(before, "b", entries(data)["b"], edits.written(data, "b"))
    assert entries(back) == entries(before) | {"b": entries(data)["b"]}


@pytest.mark.parametrize("name", "ab")
def test_a_section_in_braces(name):
    data = f"{HEAD}workarounds: {{a: {{{ONE}}}, b: {{{ONE}, retiring: no}}}}\n".encode()
    without = edits.remove(edits.set_retiring(data, name, True), name)
    assert list(entries(without)) == [other for other in "ab" if other != name]
    back = edits.put_back(without, name, entries(data)[name], edits.written(data, name))
    assert entries(back) == entries(data)


def test_an_edit_that_would_change_another_entry_is_refused():
    data = f"{HEAD}workarounds:\n  a: &a {{{ONE}}}\n  b: {{<<: *a, args: [-b]}}\n".encode()
    for edit in (lambda: edits.remove(data, "a"), lambda: edits.set_retiring(data, "a", True)):
        with pytest.raises(BadInput, match="cannot be edited in place"):
            edit()


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ("reason: r, until: pr:1", "needs `lines`, `env` or `args`"),
        ("reason: r, args: [-x]", "lacks `until`"),
        ("reason: r, until: v2.0, args: [-x]", "`until` must name"),
        ("reason: r, until: [], args: [-x]", "`until` must name"),
        ("reason: ' ', until: pr:1, args: [-x]", "`reason` cannot be empty"),
        ("reason: r, until: pr:1, lines: {file: /etc/x, text: y}", "relative to fork.yaml"),
    ],
)
def test_a_wrong_entry_is_named_with_its_line(keys, problem):
    with pytest.raises(BadInput, match=f"fork.yaml:3: .*{problem}"):
        entries(f"{HEAD}workarounds:\n  a: {{{keys}}}\n".encode())


@pytest.mark.parametrize(
    ("now", "wanted"),
    [
        ("FROM a:1|RUN x|CMD y", "FROM a:1|RUN x|HERE|CMD y"),
        ("# new|FROM a:2|RUN x|USER u|CMD y", "# new|FROM a:2|RUN x|HERE|USER u|CMD y"),
        ("FROM a:2|RUN z|RUN zz|CMD y", "FROM a:2|RUN z|RUN zz|HERE|CMD y"),
        ("FROM a:2|RUN z|CMD z", "FROM a:2|RUN z|HERE|CMD z"),
        ("FROM a:2|HERE", "FROM a:2|HERE"),
    ],
)
def test_lines_come_back_among_their_neighbours(now, wanted):
    def file(text):
        return text.replace("HERE", "RUN pin \\|\t  it").replace("|", "\r\n").encode()

    lines, original = Lines("Dockerfile", "RUN pin \\\n it\n"), file("FROM a:1|RUN x|HERE|CMD y")
    assert workaround_lines.cut(original, lines) == file("FROM a:1|RUN x|CMD y")
    assert workaround_lines.put_back(file(now), lines, original) == file(wanted)
