"""Brings the pin, with its history and every file of it, into the user's repository."""

from fork.context import Context
from fork.errors import Undetermined
from fork.git.runner import complaint
from fork.git.upstream import is_url
from fork.git.user.runner import UserGit


def fetch_pin(context: Context, git: UserGit) -> None:
    """The mirror has no file contents, so the repository fetches for itself. It gains no ref."""
    upstream, pin, config = context.upstream, context.pin, context.overlay.config
    tag, source = config.upstream.tag, config.upstream.url
    if _is_whole(git, pin):
        return
    if upstream.is_shallow:
        hint = "run `git fetch --unshallow` in it, or name upstream's URL in fork.yaml"
        raise Undetermined(f"{upstream.url} is shallow, so it lacks {tag}'s history", hint=hint)
    if not is_url(source):  # a partial clone cannot hand on what it lacks; its own server can
        source = upstream.remote.url if upstream.remote else str(upstream.git_dir)
    if context.offline and is_url(source):
        hint = "run without --offline, or fetch the tag into it with git"
        raise Undetermined(f"this repository does not have {tag}", hint=hint)
    with context.progress(f"fetching {tag} from {upstream.url}"):
        fetched = git.run(
            *("fetch", "-q", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"),
            *("--refmap=", "--", source, f"refs/tags/{tag}" if tag in upstream.tags else pin),
            ok=None,
        )
    if fetched.status != 0 or not _is_whole(git, pin):
        cause = "run without --offline" if context.offline else "check the network and credentials"
        raise Undetermined(
            f"could not fetch {tag} from {upstream.url}",
            details=complaint(fetched),
            hint=f"{cause}, or fetch the tag with git",
        )


def _is_whole(git: UserGit, commit: str) -> bool:
    """Whether the repository has all of the commit. A partial clone's promised objects count."""
    walk = ("rev-list", "--quiet", "--objects", "--missing=allow-promisor")
    return git.run(*walk, f"{commit}^{{commit}}", "--not", "--all", ok=None).status == 0
