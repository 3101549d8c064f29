"""What upstream does. To add an event, write a function and give it a row in EVENTS."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from .bugs import Bug
from .source import Module, Source
from .upstream import Branch, Commit, Upstream


@dataclass(frozen=True)
class Scene:
    """One module on one branch: where an event happens."""

    upstream: Upstream
    branch: Branch
    name: str
    random: Random

    @property
    def module(self) -> Module:
        return self.branch.source.modules[self.name]

    def change(self, title: str, body: str = "", **changes: Any) -> Commit:
        source = self.branch.source.with_module(self.name, **changes)
        return self.upstream.commit(self.branch, source, title, self.name, body)


def fix(scene: Scene) -> None:
    commit = scene.change(f"Fix the {scene.name} bug", fixed=True)
    scene.branch.fixes[scene.name] = scene.upstream.fixes[scene.name] = commit


def pick(scene: Scene) -> None:
    original = scene.upstream.fixes[scene.name]
    cited = original.title, f"(cherry picked from commit {original.id})\n"
    title, body = scene.random.choice([cited, (f"Backport a repair of {scene.name}", "")])
    scene.branch.fixes[scene.name] = scene.change(title, body, fixed=True)


def revert(scene: Scene) -> None:
    undone = scene.branch.fixes[scene.name]
    scene.change(f'Revert "{undone.title}"', f"This reverts commit {undone.id}.\n", fixed=False)


def undo_silently(scene: Scene) -> None:
    scene.change(f"Simplify {scene.name}", fixed=False)


def revert_and_reland(scene: Scene) -> None:
    scene.random.choice([revert, undo_silently])(scene)
    scene.branch.fixes[scene.name] = scene.change(f"Reland the {scene.name} fix", fixed=True)


def relapse(scene: Scene) -> None:
    scene.change(f"Look at {scene.name} requests early", relapsed=True)


def move_file(scene: Scene) -> None:
    folder, _, file = scene.module.path.rpartition("/")
    scene.change(f"Move {file} to a package", path=f"{folder}/core/{file}")


def rename_file(scene: Scene) -> None:
    path = scene.module.path.replace(".py", "_api.py")
    scene.change(f"Rename {scene.name}'s file", path=path, constants=scene.module.constants + 2)


def move_function(scene: Scene) -> None:
    scene.change(f"Give {scene.name}'s computation a file of its own", split=True)


def relocate_and_undo(scene: Scene) -> None:
    relocations = [move_file, rename_file] + [move_function] * (not scene.module.split)
    scene.random.choice(relocations)(scene)
    undo_silently(scene)


def copy_function(scene: Scene) -> None:
    """The original changes too, so a patch's context matches only the copy."""
    module = scene.module
    scene.change(
        f"Keep a copy of {scene.name}'s computation",
        copy=module.compute().replace("def compute(", "def compute_legacy("),
        context_edits=module.context_edits + 1,
        signature_edits=module.signature_edits + scene.random.randint(0, 1),
    )


def copy_file(scene: Scene) -> None:
    text = scene.module.files()[scene.module.bug_path]
    source = scene.branch.source.with_file(f"legacy/{scene.name}{len(text)}.py", text)
    scene.upstream.commit(scene.branch, source, f"Keep a copy of {scene.name}'s file", scene.name)


def shift_lines(scene: Scene) -> None:
    scene.change(f"Add constants to {scene.name}", constants=scene.module.constants + 3)


def edit_context(scene: Scene) -> None:
    scene.change(f"Reword {scene.name}'s trace", context_edits=scene.module.context_edits + 1)


def edit_beside_own_line(scene: Scene) -> None:
    scene.change(f"Reword {scene.name}'s log", log_edits=scene.module.log_edits + 1)


def rename_flag(scene: Scene) -> None:
    source = replace(scene.branch.source, flag=scene.branch.source.flag + "-http")
    scene.upstream.commit(scene.branch, source, f"Rename the flag to {source.flag}")


def work_elsewhere(scene: Scene) -> None:
    number = len(scene.upstream.commits)
    source = scene.branch.source.with_file(f"app/extra{number}.py", f"EXTRA = {number}\n")
    scene.upstream.commit(scene.branch, source, "Add an unrelated feature")


@dataclass(frozen=True)
class Event:
    happen: Callable[[Scene], None]
    weight: int
    when: Callable[[Module], bool] = lambda module: True
    harmless: bool = False  # it may happen in a clean story, whose patches must retire
    on_release_branch: bool = False  # it may also happen after the branch is cut


def _is_fixed(module: Module) -> bool:
    return module.fixed


EVENTS = [
    Event(relapse, 24, lambda module: module.fixed and not module.relapsed, on_release_branch=True),
    Event(revert, 2, _is_fixed, on_release_branch=True),
    Event(undo_silently, 2, _is_fixed, on_release_branch=True),
    Event(relocate_and_undo, 3, _is_fixed),
    Event(move_function, 1, lambda module: module.fixed and not module.split),
    Event(revert_and_reland, 1, _is_fixed, harmless=True, on_release_branch=True),
    Event(move_file, 1, harmless=True),
    Event(rename_file, 1, harmless=True),
    Event(copy_function, 2, lambda module: not module.copy, harmless=True),
    Event(copy_file, 1, harmless=True),
    Event(shift_lines, 1, harmless=True),
    Event(edit_context, 1, harmless=True, on_release_branch=True),
    Event(edit_beside_own_line, 4, harmless=True, on_release_branch=True),
    Event(rename_flag, 1, harmless=True),
]


def write_history(upstream: Upstream, bugs: list[Bug], random: Random, *, clean: bool) -> None:
    """v1 has every bug. Each is fixed on main on the way to a later release, which may miss it."""
    main = Branch("main", Source({bug.name: Module(bug, f"app/{bug.name}.py") for bug in bugs}))
    names = list(main.source.modules)

    def scene(branch: Branch, name: str | None = None) -> Scene:
        return Scene(upstream, branch, name or random.choice(names), random)

    def let_happen(branch: Branch, counts: list[int]) -> None:
        for _ in range(random.choice(counts)):
            place = scene(branch)
            possible = [
                event
                for event in EVENTS
                if event.when(place.module)
                and (event.harmless or not clean)
                and (event.on_release_branch or branch is main)
            ]
            random.choices(possible, [event.weight for event in possible])[0].happen(place)

    upstream.release(main, "v1")
    last = random.choice([2, 3, 3])
    due = {name: random.choice([2, 2, last]) for name in names}
    for number in range(2, last + 1):
        # A clean story's last release has every fix, so that there is something to retire.
        ways = ["merged", "merged", "picked"] + ["missed"] * (not clean or number < last)
        arrivals = {name: random.choice(ways) for name in names if due[name] == number}
        work_elsewhere(scene(main))
        let_happen(main, [0, 0, 1])
        for name in (name for name, way in arrivals.items() if way == "merged"):
            fix(scene(main, name))
        let_happen(main, [1, 1, 2, 3])
        release = main.cut(f"release-{number}")
        for name in (name for name, way in arrivals.items() if way != "merged"):
            fix(scene(main, name))
            if arrivals[name] == "picked":
                pick(scene(release, name))
        let_happen(release, [0, 1])
        upstream.release(release, f"v{number}")
    upstream.finish()
