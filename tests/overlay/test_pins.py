import pytest

from fork.overlay.config.model import Pin
from fork.overlay.image_digests import digest_warnings
from fork.overlay.overlay import load
from fork.overlay.pins import disagreements, repin
from tests.support.cli import write_overlay

HEX = "ab12" * 16
DIGEST = f"sha256:{HEX}"


@pytest.mark.parametrize(
    ("pattern", "before", "after"),
    [
        ("ARG T={tag}", "ARG\tT=v1.4\r\nARG T=v1.4", "ARG\tT=v2.0\r\nARG T=v2.0"),
        ("server=={version}", "server==1.4\nmyserver==1.4\n", "server==2.0\nmyserver==1.4\n"),
        (
            "img:{tag}-slim",
            "FROM img:v1.4-slim\n# img:v0.1-slim\n",
            "FROM img:v2.0-slim\n# img:v0.1-slim\n",
        ),
        ("{tag}/s-{version}.tgz", "get v1.4/s-1.4.tgz\n", "get v2.0/s-2.0.tgz\n"),
        (
            "{version}",
            "We ship 1.4. Not 1.4.1, 11.4 or 3.\n",
            "We ship 2.0. Not 1.4.1, 11.4 or 3.\n",
        ),
    ],
)
def test_only_the_pin_moves(pattern, before, after):
    pin = Pin("f", pattern)
    assert disagreements(pin, before.encode(), ["v1.4"]) == []
    assert repin(pin, before.encode(), ["v1.4"], "v2.0") == after.encode()


@pytest.mark.parametrize("other", ["v1.4.1", "v1.40", "v1.4rc1", "v1.4-rc1", "v1"])
def test_a_tag_that_only_starts_alike_disagrees(other):
    text = f"ARG T=v1.4\nARG T={other}\n".encode()
    assert [found.line for found in disagreements(Pin("f", "ARG T={tag}"), text, ["v1.4"])] == [2]


def test_a_pattern_that_fits_nowhere_disagrees():
    [found] = disagreements(Pin("f", "ARG T={tag}"), b"FROM x\n", ["v1"])
    assert "does not hold `ARG T=v1`" in found.message


def warned(folder, text, **image):
    pins = [{"file": "Dockerfile", "pattern": "{version}"}]
    write_overlay(folder, "upstream", "v1.4", pins=pins, image={"name": "app", **image})
    (folder / "Dockerfile").write_bytes(text.encode())
    return [(found.file, found.line) for found in digest_warnings(load(folder))]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (f"ARG T=v1.4\nFROM base:${{T}}@{DIGEST}\n", [2]),
        (f"\ufeffARG\tT='v1.4'\r\nfrom host:5000/base:$T-slim@{DIGEST.upper()}", [2]),
        (f"ARG T=v1.4\nARG D={DIGEST}\nARG I=base:$T\nFROM $I@$D\nFROM $I@$D\n", [2]),
        (f"ARG T=v1.4\nARG D={HEX}\nFROM base:$T@sha256:$D\n", [2]),
        (f"ARG T=v1.4\nARG D={DIGEST}\nFROM base:${{T}}${{D:+@${{D}}}}\n", [2]),
        (f"services:\n  app:\n    image: 'x:1.4@{DIGEST}'\n", [3]),
        (f"image:\n  tag: v1.4\n  digest: {DIGEST}\ndb:\n  tag: 9\n  digest: {DIGEST}\n", [3]),
        (f"ARG T=v1.4\nFROM tools:1.41@{DIGEST} AS tools\nFROM base:$T\n", []),
        (f"# FROM base:v1.4@{DIGEST}\nFROM base:v1.4\n", []),
    ],
)
def test_a_digest_beside_the_tag_draws_a_warning_where_it_is_written(tmp_path, text, lines):
    assert warned(tmp_path, text) == [("Dockerfile", line) for line in lines]


def test_a_digest_may_come_from_the_build_arguments(tmp_path):
    text = "ARG T\nARG D\nFROM base:$T@$D\n"
    [(file, line)] = warned(tmp_path, text, args={"T": "{tag}", "D": DIGEST})
    assert DIGEST in (tmp_path / file).read_text().splitlines()[line - 1]


@pytest.mark.parametrize(
    ("old", "new", "before", "after"),
    [
        ("pool_1_2_0", "pool_1_3_0", "1.2.0", "1.3.0"),
        ("pool_1_2_0", "pool_1_3_0", "pool_1_2_0", "pool_1_3_0"),
        ("x264-1.2", "x264-1.3rc1", "1.2", "1.3rc1"),
        ("release/v1.2", "release/v2.0", "1.2", "2.0"),
        ("R_2_6_4", "R_2_7_0", "2.6.4", "2.7.0"),
    ],
)
def test_a_version_keeps_the_spelling_that_the_file_has(old, new, before, after):
    pin, data = Pin("f", "ARG V={version}"), f"ARG V={before}\n".encode()
    assert disagreements(pin, data, [old]) == []
    assert repin(pin, data, [old], new) == f"ARG V={after}\n".encode()
