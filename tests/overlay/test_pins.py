import pytest

from fork.overlay.config import Pin
from fork.overlay.pins import disagreements, repin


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
