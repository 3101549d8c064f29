"""What upstream does. To add an event, write a function and give it a row in EVENTS."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from .bugs import Bug
from .source import Module, Source
from .suite import Case, Suite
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

    def change_tests(self, title: str, **changes: Any) -> None:
        self.change(title, suite=replace(self.module.suite, **changes))

    def set_fixed(self, fixed: bool, title: str, body: str = "") -> Commit:
        """The fix comes and goes with its test."""
        suite = self.module.suite
        suite = replace(suite, case=suite.brought if fixed else "absent")
        return self.change(title, body, fixed=fixed, suite=suite)


def fix(scene: Scene) -> None:
    commit = scene.set_fixed(True, f"Fix the {scene.name} bug")
    scene.branch.fixes[scene.name] = scene.upstream.fixes[scene.name] = commit


def pick(scene: Scene) -> None:
    original = scene.upstream.fixes[scene.name]
    cited = original.title, f"(cherry picked from commit {original.id})\n"
    title, body = scene.random.choice([cited, (f"Backport a repair of {scene.name}", "")])
    scene.branch.fixes[scene.name] = scene.set_fixed(True, title, body)


def revert(scene: Scene) -> None:
    undone = scene.branch.fixes[scene.name]
    scene.set_fixed(False, f'Revert "{undone.title}"', f"This reverts commit {undone.id}.\n")


def undo_silently(scene: Scene) -> None:
    scene.change(f"Simplify {scene.name}", fixed=False)


def revert_and_reland(scene: Scene) -> None:
    scene.random.choice([revert, undo_silently])(scene)
    scene.branch.fixes[scene.name] = scene.set_fixed(True, f"Reland the {scene.name} fix")


def relapse(scene: Scene) -> None:
    scene.change(f"Look at {scene.name} requests early", relapsed=True)


def weaken_the_case(scene: Scene) -> None:
    scene.change_tests(f"Simplify the test of {scene.name}", case="weakened")


def weaken_the_helper(scene: Scene) -> None:
    scene.change_tests(f"Speed up the checks of {scene.name}", is_helper_weakened=True)


def delete_the_case(scene: Scene) -> None:
    scene.change_tests(f"Drop an old test of {scene.name}", case="absent")


def rename_the_case(scene: Scene) -> None:
    scene.change_tests(f"Rework the test of {scene.name}", case="renamed")


def skip_the_case(scene: Scene) -> None:
    scene.change_tests(f"Skip a flaky test of {scene.name}", case="skipped")


def move_the_tests(scene: Scene) -> None:
    scene.change_tests(f"Rename {scene.name}'s test file", is_moved=True)


def add_a_case(scene: Scene) -> None:
    scene.change_tests(f"Test {scene.name} more", other_cases=scene.module.suite.other_cases + 1)


def silence_the_test(scene: Scene) -> None:
    # Twice as often in the ways that leave a passing case of the same name.
    ways = [weaken_the_case, weaken_the_helper] * 2
    scene.random.choice([*ways, delete_the_case, rename_the_case, skip_the_case])(scene)


def bring_the_bug_back_unseen(scene: Scene) -> None:
    silence_the_test(scene)
    scene.random.choices([relapse, undo_silently], [5, 1])[0](scene)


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


def _is_tested(module: Module) -> bool:
    return module.fixed and not module.relapsed and module.suite.case == "sound"


EVENTS = [
    Event(bring_the_bug_back_unseen, 30, _is_tested, on_release_branch=True),
    Event(silence_the_test, 3, _is_tested, harmless=True, on_release_branch=True),
    Event(move_the_tests, 2, lambda m: _is_tested(m) and not m.suite.is_moved, harmless=True),
    Event(add_a_case, 2, lambda module: module.suite.other_cases > 0, harmless=True),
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
    brought: list[Case] = ["absent", *["sound"] * 5, "sound" if clean else "blind"]
    suites = [Suite(random.choice(brought), other_cases=random.choice([0, 1, 2])) for _ in bugs]
    suites = [Suite() if suite.brought == "absent" else suite for suite in suites]
    modules = {b.name: Module(b, f"app/{b.name}.py", s) for b, s in zip(bugs, suites, strict=True)}
    main = Branch("main", Source(modules))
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
