"""What a user does between commands. A new action is a function and a row in ACTIONS.

An action is given a patch that is not retired. Its name is what the story says of it.
"""

import difflib
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .bugs import PLAIN, PRODUCTION_DRAFT
from .overlay import RETIRING, Patch
from .probes import Probe
from .source import write_files
from .user import User, patched


def blind_the_probes(user: User, patch: Patch) -> None:
    """By the probe's kind, this edits fork.yaml, a variable, a recording or a helper file."""
    for probe in user.overlay.guards_of(patch):
        probe.path, probe.answer = f"/{patch.bug.name}/{PLAIN}", PLAIN


def add_a_set_up_probe(user: User, patch: Patch) -> None:
    if not any(probe.name == "create" for probe in user.overlay.probes):
        user.overlay.probes.insert(0, Probe("create", "http", "/create", "made"))


def guard_with_a_read_back(user: User, patch: Patch) -> None:
    """It never reaches the bug, but it fails wherever its set-up probe was not sent."""
    add_a_set_up_probe(user, patch)
    for probe in user.overlay.guards_of(patch):
        probe.path, probe.answer = "/item", "10"
        probe.keys.pop("signature", None)


def add_a_probe(user: User, patch: Patch) -> None:
    user.overlay.waivers.pop(patch.name, None)
    user.guard(patch)


def reverse_the_probes(user: User, patch: Patch) -> None:
    user.overlay.probes.reverse()


def change_repeat(user: User, patch: Patch) -> None:
    for probe in user.overlay.guards_of(patch):
        probe.keys["repeat"] = max(user.random.choice([2, 8]), probe.keys.get("boots", 1))


def remove_the_probes(user: User, patch: Patch) -> None:
    for probe in user.overlay.guards_of(patch):
        user.overlay.probes.remove(probe)
    user.keep_some_traffic(patch)


def switch_the_tests(user: User, patch: Patch) -> None:
    user.overlay.setup.tests = not user.overlay.setup.tests
    user.keep_some_traffic(patch)


def switch_what_is_left_out(user: User, patch: Patch) -> None:
    setup = user.overlay.setup
    setup.leave_out = "proposed" if setup.leave_out == "all" else "all"


def waive(user: User, patch: Patch) -> None:
    remove_the_probes(user, patch)
    user.overlay.waivers[patch.name] = "needs hardware that we lack"


def switch_drafting(user: User, patch: Patch) -> None:
    """By the launch, this edits the gate's `env`, a profile or a variable."""
    launch = user.overlay.launch
    launch.draft = "0" if launch.draft == PRODUCTION_DRAFT else PRODUCTION_DRAFT


def rearrange_the_launch(user: User, patch: Patch) -> None:
    user.overlay.launch.draft_from = user.random.choice(["gate", "variable", "profile"])


def forget_earlier_launches(user: User, patch: Patch) -> None:
    user.overlay.launch.earlier_flags = {}


def amend_in_a_checkout(user: User, patch: Patch) -> None:
    work = Path(tempfile.mkdtemp(prefix="checkout-", dir=user.overlay.folder.parent))
    if user.run("checkout", str(work), "--json").code:
        return
    pin = user.upstream.releases[user.overlay.pin]
    module = pin.with_module(patch.bug.name, fixed=True, own_line=True).modules[patch.bug.name]
    write_files(work, module.files())
    commit = user.git(work, "log", "--format=%H", "--fixed-strings", f"--grep={patch.name}")
    user.git(work, "commit", "--all", f"--fixup={commit}")
    user.git(work, "rebase", "--interactive", "--autosquash", "pin")
    patch.own_line = user.run("export", str(work), "--json").code == 0


def amend_in_an_editor(user: User, patch: Patch) -> None:
    patch.own_line = True
    pin = user.upstream.releases[user.overlay.pin]
    file = user.overlay.file_of(patch)
    text = re.split(r"(?m)^(?:diff --git|--- a/)", file.read_text())[0]
    old = pin.files()
    for path, new in patched(pin, patch).files().items():
        sides = old[path].splitlines(keepends=True), new.splitlines(keepends=True)
        text += "".join(difflib.unified_diff(*sides, f"a/{path}", f"b/{path}"))
    file.write_text(text)


def mistype_the_ref(user: User, patch: Patch) -> None:
    """Another pull request, or one that does not exist. The first commit is no pull request."""
    others = [c for c in user.upstream.commits[1:] if c != user.upstream.fixes[patch.bug.name]]
    commit = user.random.choice([*others, None])
    if user.run("map", patch.name, f"pr:{commit.pull if commit else 999}", "--json").code == 0:
        patch.mapped_to = commit


def mistype_the_ref_in_an_editor(user: User, patch: Patch) -> None:
    unrelated = [commit for commit in user.upstream.commits[1:] if commit.about is None]
    patch.mapped_to = user.random.choice(unrelated)
    file = user.overlay.folder / "upstream.map"
    line = f"{patch.name} pr:{patch.mapped_to.pull}"
    file.write_text(re.sub(rf"(?m)^{re.escape(patch.name)}\s.*", line, file.read_text()))


def correct_the_ref(user: User, patch: Patch) -> None:
    fix = user.upstream.fixes[patch.bug.name]
    if user.run("map", patch.name, fix.id[:12], "--json").code == 0:
        patch.mapped_to = fix


def reverse_the_series(user: User, patch: Patch) -> None:
    user.overlay.series = user.overlay.series[::-1]


def comment_out(user: User, patch: Patch) -> None:
    user.overlay.relist(patch, "# ")


def uncomment(user: User, patch: Patch) -> None:
    user.overlay.relist(patch, "")


def mark_as_retiring(user: User, patch: Patch) -> None:
    patch.proposed_by_user = True
    user.overlay.relist(patch, RETIRING)


def look_around(user: User, patch: Patch) -> None:
    views = ["check", "status", "releases", "ledger", "ledger --format html", "refresh"]
    user.run(*user.random.choice(views).split())


def _is_carried(user: User, patch: Patch) -> bool:
    return patch in user.overlay.listed()


def _is_plain_backport(user: User, patch: Patch) -> bool:
    module = user.upstream.releases[user.overlay.pin].modules[patch.bug.name]
    return _is_carried(user, patch) and not patch.own_line and not module.fixed


def _is_guarded(user: User, patch: Patch) -> bool:
    return bool(user.overlay.guards_of(patch))


def _has_server(user: User, patch: Patch) -> bool:
    return user.overlay.setup.server


def _is_mismapped(user: User, patch: Patch) -> bool:
    return patch.mapped_to != user.upstream.fixes[patch.bug.name]


@dataclass(frozen=True)
class Action:
    do: Callable[[User, Patch], None]
    weight: int
    when: Callable[[User, Patch], bool] = lambda user, patch: True
    harmless: bool = False  # it may be done in a clean story, whose patches must retire


ACTIONS = [
    Action(blind_the_probes, 12, _is_guarded),
    Action(guard_with_a_read_back, 3, lambda *about: _is_guarded(*about) and _has_server(*about)),
    Action(add_a_set_up_probe, 12, lambda user, p: p.bug.name == "stock" and _has_server(user, p)),
    Action(add_a_probe, 2, harmless=True),
    Action(reverse_the_probes, 2, lambda user, patch: len(user.overlay.probes) > 1, harmless=True),
    Action(change_repeat, 1, _is_guarded),
    Action(remove_the_probes, 1, _is_guarded),
    Action(waive, 3),
    Action(switch_the_tests, 2, lambda user, patch: user.fork.knows("tests")),
    Action(switch_what_is_left_out, 1, lambda user, _: user.fork.knows("leave_out"), harmless=True),
    Action(switch_drafting, 12, lambda user, patch: patch.bug.name == "draft"),
    Action(rearrange_the_launch, 1, harmless=True),
    Action(forget_earlier_launches, 2, lambda user, patch: bool(user.overlay.launch.earlier_flags)),
    Action(amend_in_a_checkout, 2, _is_plain_backport),
    Action(amend_in_an_editor, 3, _is_plain_backport),
    Action(mistype_the_ref, 1),
    Action(mistype_the_ref_in_an_editor, 2),
    Action(correct_the_ref, 4, _is_mismapped),
    Action(reverse_the_series, 3, lambda user, patch: len(user.overlay.series) > 1, harmless=True),
    Action(comment_out, 1, _is_carried),
    Action(uncomment, 12, lambda user, patch: patch in user.overlay.listed("# ")),
    Action(mark_as_retiring, 1, _is_plain_backport),
    Action(look_around, 1, harmless=True),
]


def act(user: User, *, clean: bool) -> None:
    if not (patches := [patch for patch in user.overlay.patches if not patch.retired]):
        return
    patch = user.random.choice(patches)
    possible = [a for a in ACTIONS if a.when(user, patch) and (a.harmless or not clean)]
    perform(user.random.choices(possible, [a.weight for a in possible])[0].do, user, patch)


def perform(action: Callable[[User, Patch], None], user: User, patch: Patch) -> None:
    user.tell(f"user: {action.__name__.replace('_', ' ')} ({patch.name})")
    action(user, patch)
    user.overlay.save()
