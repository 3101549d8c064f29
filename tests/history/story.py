"""A small server with a bug in two places, and the moves that upstreams make."""

from fork.git.upstream import open_clone
from fork.history.find import find_fixes
from fork.history.model import Edit, Question
from fork.overlay.upstream_map import parse_ref

SOURCE = "server/app.py"
BUGGY = """\
import json


def read(request):
    body = request.receive()
    message = json.loads(body)
    return message


def write(reply, message):
    reply.start(200)
    limit = 10
    reply.send(message[:limit])
    reply.close()


def drain(queue):
    queue.pause()
    queue.flush()
    queue.resume()


def drain_errors(queue):
    queue.pause()
    queue.flush()
    queue.resume()
"""
GUARD_LINES = '    if not body:\n        raise ValueError("empty body")\n'
GUARD = ("    message = json", GUARD_LINES + "    message = json")
LIMIT = ("limit = 10\n", "limit = 4096\n")
UNRELATED = ("import json\n", "import json\n\nVERSION = 2\n")
TITLE = "Refuse empty bodies and lift the reply limit (#12)"


def back(edit):
    return edit[::-1]


def change(repo, message, *edits, path=SOURCE, files=None, tag=None):
    """Commit replacements, each of the first place where its text occurs."""
    text = (repo.path / path).read_text()
    for old, new in edits:
        assert old in text, old
        text = text.replace(old, new, 1)
    return repo.commit(message, {path: text, **(files or {})}, tag=tag)


def fix(repo, **options):
    return change(repo, TITLE, GUARD, LIMIT, **options)


def switch(repo, branch, start=None):
    repo.git("checkout", "-q", *(["-b", branch, start] if start else [branch]))


def made_by(repo, *command):
    repo.git(*command)
    return repo.git("rev-parse", "HEAD")


def revert(repo, commit):
    return made_by(repo, "revert", "--no-edit", commit)


def merge(repo, branch, *options, message="Merge"):
    return made_by(repo, "merge", "-q", "--no-ff", "-m", message, *options, branch)


def carrying(added="", removed="", path=SOURCE):
    return {path: Edit(*(text.encode().splitlines(keepends=True) for text in (added, removed)))}


def ask(repo, refs, at="HEAD", *, carried=None, repository=None, **options):
    repository = repository or open_clone(repo.path)
    question = Question([parse_ref(word) for word in refs.split()], carried)
    return find_fixes(repository, [question], repo.git("rev-parse", f"{at}^{{commit}}"), **options)[
        0
    ]


def state(repo, refs, at="HEAD", **options):
    finding = ask(repo, refs, at, **options)
    return finding.history, finding.via
