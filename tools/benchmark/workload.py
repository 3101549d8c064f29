"""A generated workload, for sizes that no real upstream offers.

A workload is a folder: `repo` with the tags v1.0.0 and v1.1.0, and for each size N a folder `nN`
with `series`, `upstream.map`, `patches/` and `landed` (the names that should be proposed).
"""

import random
import subprocess
from pathlib import Path

OLD, NEW = "v1.0.0", "v1.1.0"
LINES = 600
COMMITS_PER_PATCH = 6


def git(folder: Path, *arguments: str, stdin: bytes | None = None) -> bytes:
    command = ["git", "-C", str(folder), *arguments]
    return subprocess.run(command, input=stdin, check=True, stdout=subprocess.PIPE).stdout


def generate(folder: Path, size: int) -> None:
    """Files, commits and patches all grow with `size`. Every other patch lands before NEW."""
    repo, chance = folder / "repo", random.Random(size)
    repo.mkdir(parents=True)
    git(repo, "init", "-q", "-b", "main")
    files = {
        f"server/part{number % 20}/module{number}.py": [
            f"setting_{number}_{line} = compute({chance.randrange(10**6)})\n"
            for line in range(LINES)
        ]
        for number in range(2 * size)
    }
    # Edits are far enough apart that no patch's context holds another edit.
    spots = [(path, line) for path in files for line in range(10, LINES - 10, 20)]
    chance.shuffle(spots)
    stream = [_commit(0, "Start", files), f"reset refs/tags/{OLD}\nfrom :1\n\n"]
    released, fixes = COMMITS_PER_PATCH * size, []
    for number in range(1, released + size // 2 + 1):
        path, line = spots.pop()
        files[path][line] = f"guard_{number} = check(limit_{number})\nrepair_{number}(state)\n"
        stream.append(_commit(number, f"Change {number} (#{number})", {path: files[path]}))
        if number == released:
            stream.append(f"reset refs/tags/{NEW}\nfrom :{number + 1}\n\n")
        if number > released or number % (2 * COMMITS_PER_PATCH) == 0:
            fixes.append(number)
    git(repo, "fast-import", "--quiet", stdin="".join(stream).encode())
    commits = git(repo, "rev-list", "--reverse", "main").decode().split()
    _write_series(folder / f"n{size}", repo, {commits[n]: n <= released for n in fixes})


def _commit(number: int, subject: str, files: dict[str, list[str]]) -> str:
    when = 1_767_225_600 + 600 * number
    who = f"committer Test <test@example.com> {when} +0000"
    head = f"commit refs/heads/main\nmark :{number + 1}\n{who}\n"
    texts = {path: "".join(lines) for path, lines in files.items()}
    blobs = (f"M 100644 inline {path}\ndata {len(text)}\n{text}\n" for path, text in texts.items())
    return f"{head}data {len(subject)}\n{subject}\n{''.join(blobs)}\n"


def _write_series(folder: Path, repo: Path, landed: dict[str, bool]) -> None:
    (folder / "patches").mkdir(parents=True)
    names = {commit: f"{number:04d}.patch" for number, commit in enumerate(landed, 1)}
    git(repo, "read-tree", OLD)
    before = OLD
    for commit, name in names.items():
        mail = git(repo, "log", "-1", "-p", "--pretty=email", commit)
        git(repo, "apply", "--cached", stdin=mail)
        after = git(repo, "write-tree").decode().strip()
        diff = git(repo, "diff-tree", "-p", before, after)
        (folder / "patches" / name).write_bytes(mail.partition(b"diff --git")[0] + b"---\n" + diff)
        before = after
    (folder / "series").write_text("".join(f"{name}\n" for name in names.values()))
    (folder / "upstream.map").write_text("".join(f"{n} {c}\n" for c, n in names.items()))
    (folder / "landed").write_text("".join(f"{n}\n" for c, n in names.items() if landed[c]))
