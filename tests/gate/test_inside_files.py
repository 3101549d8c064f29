"""Which changes make a box another than its image, and how an arm's own are undone."""

import io
import os
import tarfile

import pytest

from fork.errors import Undetermined
from fork.gate.images.stamp import make_stamp, read_stamp
from fork.gate.inside import swaps
from fork.gate.inside.proof import BoxCheck
from fork.git.files import File
from tests.support.repo import contents, write_files

IMAGE = """
    app/shop/a.py app/shop/data.db lib/site-packages/dep/b.py lib/libc.so.6 etc/hosts models/note
    usr/lib/python3.12/os.py usr/bin/python3 conf/own.ini data/seed lib/libcuda.so.1
""".split()  # noqa: SIM905
FACTS = {"Id": "", "Config": {"WorkingDir": "/work", "Env": ["PYTHONPATH=/plugins"]}}
MOUNTED = ("/", "/models", "/lib/site-packages/dep", "/conf", "/data", "/work")


@pytest.fixture
def exported(tmp_path):
    write_files(tmp_path, dict.fromkeys(IMAGE, "as built"))
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w") as archive:
        archive.add(tmp_path, ".")
    return stream.getvalue()


@pytest.fixture
def prove(tmp_path, exported):
    stamp = read_stamp(make_stamp(FACTS, iter([exported])))
    write_files(tmp_path, {"proc/self/mountinfo": "".join(f"1 0 0:1 / {m}\n" for m in MOUNTED)})
    places = ["/app/shop/"], ["/app/shop/removed.txt"]
    return lambda *may_differ: BoxCheck(stamp, *places, may_differ, ["/data"], tmp_path)


def test_what_a_box_may_change(tmp_path, prove):
    allowed = """
        etc/hosts opt/forkgate/lib/python3.12/site-packages/c.py app/shop/a.log data/seed
        app/shop/__pycache__/a.pyc work/fork/probe.py work/run.py usr/bin/rsync lib/libGL.so.1
        lib/libcuda.so.1 usr/lib/python3.12/ensurepip/__init__.py plugins/forkgate/c/__init__.py
    """
    write_files(tmp_path, dict.fromkeys(allowed.split(), "x") | {"models/note": None})
    assert prove().differences() == {}
    assert prove().extras() == ["/lib/libGL.so.1", "/usr/bin/rsync"]
    assert prove().foreign_caches() == [tmp_path / "app/shop/__pycache__/a.pyc"]
    write_files(tmp_path, dict.fromkeys(["lib/libc.so.6", "app/shop/data.db", "app/shop/a.py"], ""))
    assert list(prove("/lib/*.so.6", "/app/shop/").differences()) == ["/app/shop/a.py"]


def test_what_it_may_not(tmp_path, prove):
    refused = """
        app/shop/data.db app/shop/a/__init__.py app/shop/removed.txt app/sitecustomize.py
        lib/site-packages/dep/b.py lib/site-packages/new.pth conf/own.ini plugins/new.py
        root/.local/lib/python3.12/site-packages/dep/b.py usr/local/bin/python3
        usr/local/lib/python3.12/dist-packages/new.py usr/lib/python3.12/sitecustomize.py
        work/shop/__init__.py work/dep.py
    """
    changes = dict.fromkeys(refused.split(), "x") | {"lib/libc.so.6": None}
    write_files(tmp_path, changes)
    (tmp_path / "usr/bin/python3").chmod(0o755)
    assert set(prove().differences()) == {f"/{path}" for path in (*changes, "usr/bin/python3")}


def test_code_that_a_hook_or_a_launch_leaves_is_seen(tmp_path, prove):
    assert (proof := prove()).differences() == {}
    changes = ["lib/site-packages/dep/b.py", "app/shop/compiled.so", "app/shop/data.db"]
    os.utime(tmp_path)
    while tmp_path.stat().st_ctime_ns <= (tmp_path / changes[0]).stat().st_ctime_ns:
        os.utime(tmp_path)  # until the file system's clock has moved on
    write_files(tmp_path, dict.fromkeys(changes, "x"))
    assert proof.changed_code() == [f"/{path}" for path in changes[:2]]


def test_an_export_that_breaks_off_gives_no_stamp(exported):
    with pytest.raises(Undetermined):
        make_stamp(FACTS, iter([exported[: exported.index(b"as built") + 1]]))


def test_files_come_back_wherever_a_kill_falls(tmp_path, monkeypatch):
    write_files(tmp_path, {"a.py": "a", "__pycache__/a.cpython-3.pyc": "old", "gone.py": "gone"})
    before = contents(tmp_path), (tmp_path / "a.py").stat().st_mtime_ns

    class Killed(BaseException):
        pass

    def dying(function):
        def call(*arguments, **keywords):
            if not next(steps, False):
                raise Killed
            return function(*arguments, **keywords)

        return call

    arm = {tmp_path / "a.py": File(b"b"), tmp_path / "gone.py": None, tmp_path / "n/e/w": File(b"")}
    for count in range(100):
        steps, lower, upper = iter([True] * count), swaps.Swaps(0), swaps.Swaps(1)
        with monkeypatch.context() as patch:
            for name in ("rename", "replace", "unlink", "mkdir", "utime", "rmdir"):
                patch.setattr(os, name, dying(getattr(os, name)))
            try:
                lower.make(arm)
                assert not [*tmp_path.glob("__pycache__/a.*")]
                (tmp_path / "__pycache__/a.cpython-3.pyc").write_text("the arm's")
                upper.make({tmp_path / "a.py": File(b"c"), tmp_path / "gone.py": File(b"d")})
                upper.undo()
                lower.undo()
                break
            except Killed:
                pass
        swaps.put_back([str(tmp_path)])
        assert (contents(tmp_path), (tmp_path / "a.py").stat().st_mtime_ns) == before
    assert 15 < count < 99
    assert contents(tmp_path) == before[0]
