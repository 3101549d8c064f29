"""Times `fork bump` beside other tools, and forkgate alone at large sizes."""

import argparse
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmark import baseline, boots, workload
from benchmark.bumps import bump, require_agreement
from benchmark.measure import FORK, Sample, median, sealed_environment, summary, timed

from fork.ledger.events import Event, PatchEntry
from fork.ledger.ledger import Ledger
from fork.overlay.overlay import editing

RIVALS = ["recipe", "rebase", "quilt"]
PARTS = ("compare", "scale", "ledger", "overlays", "start-up", "boots", "slowdown", "traffic")
BARE_TYPER = "import typer\ntyper.run(lambda name: None)"


def compare(folder: Path, rivals: list[str], runs: int, scratch: Path) -> None:
    ways = ["fork", *(way for way in rivals if way != "quilt" or shutil.which("quilt"))]
    for size in sorted(int(path.name[1:]) for path in folder.glob("n[0-9]*")):
        samples: dict[str, list[Sample]] = defaultdict(list)
        results = {}
        for run in range(runs + 1):  # interleaved, after one round that warms the file cache
            for way in ways:
                sample, kept, tree = bump(way, folder, size, scratch)
                samples[way] += [sample] if run else []
                results[way] = kept, tree
        print(f"{size} patches")
        for way in ways:
            ratio = median(samples[way]) / median(samples["fork"])
            print(f"  {way:7} {summary(samples[way])}  {ratio:5.1f} times fork")
        print("".join(f"  {note}\n" for note in require_agreement(results)), end="", flush=True)


def scale(runs: int, scratch: Path) -> None:
    samples: dict[int, list[Sample]] = {100: [], 1000: []}
    for size in samples:
        workload.generate(scratch / str(size), size)
    for _ in range(runs):
        for size, taken in samples.items():
            folder = scratch / str(size)
            shutil.rmtree(scratch / "compare", ignore_errors=True)
            sample, kept, _ = bump("fork", folder, size, scratch)
            names, landed = (
                (folder / f"n{size}" / f).read_text().split() for f in ("series", "landed")
            )
            if set(kept) != set(names) - set(landed):
                sys.exit(f"fork kept the wrong patches of {size}")
            taken.append(sample)
    for size, taken in samples.items():
        print(f"bump, {size:5} generated patches  {summary(taken)}")
    print(f"  1,000 cost {median(samples[1000]) / median(samples[100]):.1f} times as much as 100")


def long_ledger(runs: int, scratch: Path) -> None:
    root = scratch / "ledger"
    root.mkdir()
    (root / "fork.yaml").write_text("upstream: {url: unused, tag: v50}\n")
    (root / "series").touch()
    with editing(root) as overlay:
        ledger = Ledger(overlay)
        for number in range(10_000):
            name = f"{number // 2:04d}.patch"
            said = [PatchEntry(name, "ancestor", reason="it is in the tag", commits=["a" * 40])]
            kind = "retired" if number % 2 else "added"
            ledger.append(Event(kind, f"v{number // 200}", "b" * 40, name, "why", patches=said))
        overlay.publish()
    for options in ([], ["--json"], ["--format", "markdown"], ["--format", "html"]):
        samples = [timed([FORK, "ledger", *options], root) for _ in range(runs)]
        print(f"{' '.join(['ledger', *options]):24} 10,000 events  {summary(samples)}")


def many_overlays(sizes: list[int], runs: int, scratch: Path) -> None:
    """Each has 10 patches. They share one upstream, which is mirrored before the timing."""
    source = scratch / "overlays"
    workload.generate(source, 10)
    for setting in ("allowFilter", "allowAnySHA1InWant"):
        workload.git(source / "repo", "config", f"uploadpack.{setting}", "true")
    config = f"upstream:\n  url: {(source / 'repo').as_uri()}\n  tag: {workload.OLD}\n"
    (source / "n10" / "fork.yaml").write_text(config)
    timed([FORK, "refresh"], source / "n10")
    for size in sizes:
        root = source / f"of{size}"
        for number in range(size):
            shutil.copytree(source / "n10", root / f"line{number}")
        workload.git(root, "init", "-q")
        for command in (["status"], ["check"], ["audit"], ["ledger", "--format", "html"]):
            samples = [timed([FORK, *command, "--all"], root) for _ in range(runs)]
            print(f"{command[0] + ' --all':12} {size:3} overlays  {summary(samples)}", flush=True)


def start_up(runs: int, scratch: Path) -> None:
    commands = {"fork --help": [FORK], "bare Typer --help": [sys.executable, "-c", BARE_TYPER]}
    rounds = [[timed([*c, "--help"], scratch) for c in commands.values()] for _ in range(4 * runs)]
    for name, samples in zip(commands, zip(*rounds, strict=True), strict=True):
        print(f"{name:18} {summary(list(samples))}")


def main() -> None:
    parser = argparse.ArgumentParser("tools/bench", description=__doc__)
    parser.add_argument("--workload", type=Path, help="compare on this one, not a generated one")
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--fork", type=Path, default=FORK, help="count the boots of this one")
    parser.add_argument("--rivals", nargs="+", choices=RIVALS, default=RIVALS)
    parser.add_argument("--runs", type=int, help="by default 5, and 100 for slowdown")
    parser.add_argument("--overlays", nargs="+", type=int, default=[5, 50], metavar="N")
    options = parser.parse_args()
    runs = options.runs or 5
    with tempfile.TemporaryDirectory(prefix="forkgate-bench-") as name:
        scratch = Path(name)
        sealed_environment(scratch)
        if options.only in (None, "compare"):
            if not options.workload:
                workload.generate(scratch / "generated", 100)
            folder = (options.workload or scratch / "generated").resolve()
            compare(folder, options.rivals, runs, scratch)
        for part, measure in {"scale": scale, "ledger": long_ledger, "start-up": start_up}.items():
            if options.only in (None, part):
                measure(runs, scratch)
        if options.only in (None, "overlays"):
            many_overlays(options.overlays, runs, scratch)
        if options.only in (None, "boots"):
            boots.report(options.fork.absolute(), scratch)
        if options.only in (None, "slowdown"):
            baseline.slowdown(options.runs or 100, scratch)
        if options.only in (None, "traffic"):
            baseline.traffic(scratch)


main()
