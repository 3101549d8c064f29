"""One bump by each tool, on a fresh copy of a workload's series."""

import shutil
import sys
from pathlib import Path

from benchmark.measure import FORK, Sample, timed
from benchmark.workload import NEW, OLD, git

RIVALS = str(Path(__file__).with_name("rivals.sh"))


def bump(way: str, workload: Path, size: int, scratch: Path) -> tuple[Sample, list[str], str]:
    """The time taken, the patches kept, and the tree that they make of the new tag."""
    folder, repo = scratch / "run", workload / "repo"
    shutil.copytree(workload / f"n{size}", folder)
    try:
        if way == "fork":
            (folder / "fork.yaml").write_text(f"upstream:\n  url: {repo}\n  tag: {OLD}\n")
            sample = timed([FORK, "bump", NEW], folder)
            lines = (folder / "series").read_text().splitlines()
            kept = [line for line in lines if not line.startswith("#")]
            files = [folder / "patches" / name for name in kept]
        else:
            sample = timed([RIVALS, way, str(repo), OLD, NEW], folder)
            kept = (folder / "kept").read_text().split()
            files = sorted((folder / "out").iterdir())
            if len(files) != len(kept):
                return sample, kept, f"{len(kept) - len(files)} skipped at a conflict"
        return sample, kept, _tree_of(repo, files, scratch)
    finally:
        shutil.rmtree(folder)
        git(repo, "worktree", "prune")


def require_agreement(results: dict[str, tuple[list[str], str]]) -> list[str]:
    """Where two tools kept the same patches, they must have made the same tree."""
    kept, tree = results["fork"]
    notes = []
    for way, (their_kept, their_tree) in results.items():
        if differing := sorted(set(kept) ^ set(their_kept)):
            notes.append(f"{way} decides otherwise about {', '.join(differing)}")
        elif "skipped" in their_tree:
            notes.append(f"{way}: {their_tree}")
        elif their_tree != tree:
            sys.exit(f"{way} kept the same patches as fork, but made another tree")
        elif way != "fork":
            notes.append(f"{way}: the same {len(kept)} patches kept, and the same tree")
    return notes


def _tree_of(repo: Path, patches: list[Path], scratch: Path) -> str:
    clone = scratch / "compare"
    if not clone.exists():
        git(scratch, "clone", "-q", "--shared", "--no-checkout", str(repo), str(clone))
    git(clone, "read-tree", NEW)
    for patch in patches:
        git(clone, "apply", "--cached", "--whitespace=nowarn", str(patch))
    return git(clone, "write-tree", "--missing-ok").decode().strip()
