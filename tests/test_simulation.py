"""A few seeds of the simulation find nothing, and its oracle catches a command that misbehaves."""

import shlex
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest

from tools.simulation import actions, events
from tools.simulation.bugs import BUGS
from tools.simulation.installation import Installation, sealed_environment
from tools.simulation.overlay import Setup
from tools.simulation.source import Module, Source
from tools.simulation.story import CLEAN_EVERY, play, start_fork
from tools.simulation.suite import Suite
from tools.simulation.upstream import Branch, Upstream

FORK = Path(sys.executable).with_name("fork")
TOOLS = Path(__file__).parents[1] / "tools"
PATCH = "0001-price.patch"


def test_a_few_seeds_retire_and_refuse_and_find_nothing(tmp_path):
    outcomes = []
    with Installation(FORK) as fork:
        for seed in range(CLEAN_EVERY, 2 * CLEAN_EVERY):
            (folder := tmp_path / str(seed)).mkdir()
            outcomes.append(play(seed, fork, folder, print))
    assert [finding for outcome in outcomes for finding in outcome.findings] == []
    assert outcomes[0].by_tests_alone, "the clean story"
    assert any(outcome.refusals for outcome in outcomes)


def misbehaving(tmp_path, command, instead):
    """The real `fork`, but for one command."""
    script = tmp_path / "fork"
    script.write_text(
        f'#!/bin/sh\nfork={shlex.quote(str(FORK))}\nif [ "$1" = {command} ]; then\n{instead}\n'
        'else exec "$fork" "$@"; fi\n'
    )
    script.chmod(0o755)
    return script


def user_of(fork, folder, *happenings, setup=None):
    """A user on v1. In v2 the price bug has been fixed, and then these have happened."""
    upstream = Upstream(folder / "upstream.git", sealed_environment(folder), print)
    suite = Suite("sound", other_cases=1) if setup else Suite()
    main = Branch("main", Source({"price": Module(BUGS[0], "app/price.py", suite)}))
    upstream.release(main, "v1")
    for happen in (events.work_elsewhere, events.fix, *happenings):
        happen(events.Scene(upstream, main, "price", Random(0)))
    upstream.release(main, "v2")
    upstream.finish()
    return start_fork(fork, upstream, setup or Setup(), Random(0), print)


def kinds_found(user):
    return {finding.kind for finding in user.oracle.findings.values()}


@pytest.mark.parametrize(
    ("happenings", "action", "kinds"),
    [
        ([], actions.add_a_probe, set()),
        ([events.relapse], actions.blind_the_probes, {"bug-shipped"}),
        ([events.relapse], actions.waive, set()),
        ([events.relocate_and_undo], actions.waive, {"fix-not-landed"}),
        ([], actions.amend_in_an_editor, {"own-line-lost"}),
        ([], actions.mistype_the_ref_in_an_editor, {"wrong-ref"}),
    ],
)
def test_the_oracle_judges_a_retirement_that_asked_no_witness(tmp_path, happenings, action, kinds):
    removal = f"rm patches/{PATCH}; : >series; sed -i.old 's/tag: v1/tag: v2/' fork.yaml"
    with Installation(misbehaving(tmp_path, "retire", removal)) as fork:
        user = user_of(fork, tmp_path, *happenings)
        actions.perform(action, user, user.overlay.patches[0])
        user.run("retire")
    assert kinds_found(user) == kinds | {"not-gated"}


@pytest.mark.parametrize("silence", [events.weaken_the_case, events.weaken_the_helper])
def test_a_weakened_test_passes_at_the_tag_and_retires_nothing(tmp_path, silence):
    with Installation(FORK) as fork:
        setup = Setup(tests=True, server=False)
        user = user_of(fork, tmp_path, silence, events.relapse, setup=setup)
        actions.perform(actions.remove_the_probes, user, user.overlay.patches[0])
        user.bump("v2", look_first=True, gate=False)
        [row] = user.run("gate", "--json").json["patches"]
        user.retire()
    assert "passes only as the tag has it" in row["reason"]
    assert (user.oracle.retirements, kinds_found(user)) == (0, set())


def test_the_oracle_notices_that_a_clean_story_did_not_retire(tmp_path):
    with Installation(misbehaving(tmp_path, "retire", "echo '{\"retired\": []}'")) as fork:
        user = user_of(fork, tmp_path)
        user.bump("v2", look_first=False, gate=False)
        user.retire()
    user.oracle.expect_retirements()
    assert kinds_found(user) == {"clean-not-retired"}


def test_a_finding_fails_the_run_and_names_its_seed(tmp_path):
    fork = misbehaving(tmp_path, "bump", "exit 7")
    command = [sys.executable, "-m", "simulation", "--fork", fork, "--seeds", "1-1"]
    done = subprocess.run(command, cwd=TOOLS, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "seed 1: crash: at v1, bump exited 7" in done.stdout
