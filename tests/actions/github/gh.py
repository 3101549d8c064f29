"""A stand-in for `gh`. It keeps its state in $HUB, and refuses what the job's token may not do."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

HUB = Path(os.environ["HUB"])
NEEDS = {
    "pr create": "pull-requests",
    "pr edit": "pull-requests",
    **dict.fromkeys(("issue create", "issue edit", "issue close", "issue reopen"), "issues"),
    "workflow run": "actions",
    "api": "statuses",
}


def git(*arguments):
    command = ["git", f"--git-dir={HUB / 'origin.git'}", *arguments]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def listed(state, asked):
    for pull in reversed(state["pulls"]):
        if pull["head"] == asked.head and asked.state in ("all", pull["state"].lower()):
            yield {field: pull[field] for field in asked.json.split(",")}


def body(asked):
    text = asked.body or Path(asked.body_file).read_text()
    if len(text) > 65_536:
        sys.exit("Body is too long")
    return {"body": text} | ({"title": asked.title} if asked.title else {})


def create(state, asked):
    if state["refuse_pulls"]:
        sys.exit("GitHub Actions is not permitted to create or approve pull requests")
    if not git("rev-list", f"{asked.base}..{asked.head}"):
        sys.exit(f"No commits between {asked.base} and {asked.head}")
    ours = (pull for pull in state["pulls"] if not pull["isCrossRepository"])
    if any(pull["head"] == asked.head and pull["state"] == "OPEN" for pull in ours):
        sys.exit("A pull request already exists")
    pull = {"number": len(state["pulls"]) + 1, "head": asked.head, "state": "OPEN"}
    state["pulls"].append(pull | {"isCrossRepository": False, "headRefOid": ""} | body(asked))


def on_issue(state, verb, asked):
    issues = state["issues"]
    if verb == "list":
        ours = [each for each in reversed(issues) if asked.app in (None, each["app"])]
        json.dump([{key: each[key] for key in asked.json.split(",")} for each in ours], sys.stdout)
    elif verb == "create":
        issue = {"number": len(issues) + 1, "state": "OPEN", "app": "github-actions"}
        issues.append(issue | body(asked))
    else:
        states = {"close": {"state": "CLOSED"}, "reopen": {"state": "OPEN"}}
        issues[int(asked.words[-1]) - 1] |= states.get(verb) or body(asked)


def main():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("words", nargs="+")
    for option in ("head", "base", "title", "body", "body-file", "json", "limit", "ref", "app"):
        parser.add_argument(f"--{option}")
    parser.add_argument("--state", default="open")
    parser.add_argument("--silent", action="store_true")
    parser.add_argument("-f", action="append")
    asked = parser.parse_args()
    command = "api" if asked.words[0] == "api" else " ".join(asked.words[:2])
    target, grants = asked.words[-1], os.environ["GH_TOKEN"] and os.environ["GRANTS"]
    if command in NEEDS and f"{NEEDS[command]}=write" not in grants:
        sys.exit("Resource not accessible by integration")

    state = json.loads((HUB / "state.json").read_text())
    if command == "pr list":
        json.dump(list(listed(state, asked)), sys.stdout)
    elif command == "pr create":
        create(state, asked)
    elif command == "pr edit":
        state["pulls"][int(target) - 1] |= body(asked)
    elif asked.words[0] == "issue":
        on_issue(state, asked.words[1], asked)
    elif command == "workflow run":
        state["dispatches"].append([target, asked.ref])
    elif command == "api" and "/statuses/" in target:
        state["statuses"][target.rpartition("/")[2]] = dict(f.split("=", 1) for f in asked.f)
    else:
        sys.exit(f"unknown command {command}")
    (HUB / "state.json").write_text(json.dumps(state))


main()
