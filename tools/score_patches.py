"""Scores `fork apply` on a table of cases, and the patch reader on a folder of patches.

    tools/score_patches.py cases CASES.json
    tools/score_patches.py read FOLDER

A case has a `name`, `files` (text, or {text, mode}, {link}, {dir}), a `patch`, an `outcome` (apply,
refuse or either), the `changes` that applying makes (null: gone), and perhaps a `gitconfig`.
A case that applies must also be refused a second time, and be restored by `fork revert`.
"""

import argparse
import json
import os
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

from fork.errors import BadInput
from fork.patching.parse.patch import read_patch

WANTED_READ = 0.995


def make(path, spec):
    spec = {"text": spec} if isinstance(spec, str) else spec
    path.parent.mkdir(parents=True, exist_ok=True)
    if "link" in spec:
        path.symlink_to(spec["link"])
    elif "dir" in spec:
        path.mkdir()
    else:
        path.write_bytes(spec["text"].encode())
        path.chmod(int(spec.get("mode", "644"), 8))


def snapshot(folder):
    def describe(path):
        if path.is_symlink():
            return path.readlink()
        return path.is_dir() or (path.read_bytes(), stat.S_IMODE(path.stat().st_mode))

    return {path.relative_to(folder): describe(path) for path in folder.rglob("*")}


def lay_out(folder, files):
    for name, spec in files.items():
        if spec is not None:
            make(folder / "tree" / name, spec)
    return snapshot(folder)


def judge(case, scratch):
    """What is wrong, or None; and what the command said."""
    make(scratch / "overlay" / "series", "case.patch\n")
    make(scratch / "overlay" / "patches" / "case.patch", case["patch"])
    make(scratch / "gitconfig", case.get("gitconfig", ""))
    folder = scratch / "actual"
    before = lay_out(folder, case["files"])
    after = lay_out(scratch / "expected", case["files"] | case.get("changes", {}))

    def fork(verb):
        command = [sys.executable, "-m", "fork", "-C", scratch / "overlay", verb, folder / "tree"]
        env = os.environ | {"GIT_CONFIG_GLOBAL": str(scratch / "gitconfig")}
        return subprocess.run([*command, "--json"], env=env, capture_output=True, umask=0o022)

    first = fork("apply")
    if first.returncode != 0:
        said = json.loads(first.stdout)["error"]["message"].split("\n")[-1]
        if case["outcome"] == "apply" or first.returncode not in (1, 2):
            return f"exit {first.returncode}", said
        return None if snapshot(folder) == before else "changed files, and refused", said
    if case["outcome"] == "refuse" or snapshot(folder) != after:
        return "wrong result", "applied"
    if fork("apply").returncode != 1 or snapshot(folder) != after:
        return "applied twice", "applied"
    restored = fork("revert").returncode == 0 and snapshot(folder) == before
    return None if restored else "not restored by revert", "applied"


def score_cases(table):
    cases = json.loads(table.read_bytes())
    right = 0
    for case in cases:
        with tempfile.TemporaryDirectory() as scratch:
            fault, said = judge(case, Path(scratch))
        right += fault is None
        print(f"{'WRONG, ' + fault if fault else 'right'}: {case['name']}: {said}")
    print(f"{right} of {len(cases)} cases right")
    return right == len(cases)


def score_reader(folder):
    paths = sorted(path for path in folder.rglob("*.patch") if path.is_file())
    read = 0
    for path in paths:
        try:
            read_patch(path.read_bytes(), name=str(path.relative_to(folder)))
            read += 1
        except BadInput as refusal:
            print(refusal)
    share = read / max(len(paths), 1)
    print(f"{read} of {len(paths)} patches read ({share:.2%})")
    return share >= WANTED_READ


if __name__ == "__main__":
    scorers = {"cases": score_cases, "read": score_reader}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=scorers)
    parser.add_argument("location", type=Path)
    arguments = parser.parse_args()
    sys.exit(0 if scorers[arguments.what](arguments.location) else 1)
