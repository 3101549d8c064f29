"""Works out which upstream change each adopted patch is. Headers suggest; content confirms."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from fork.errors import BadInput
from fork.git.repository import Repository
from fork.history.refs.by_content import BY_CONTENT, Clues, FileChange, Origin, find_origins
from fork.history.refs.resolve import Resolved, resolve_all
from fork.overlay.upstream_map import Ref, parse_ref
from fork.patching.model import FileDiff, Patch
from fork.patching.parse.mails import mails_of
from fork.series.fixes import edits_of

_FIELD = re.compile(
    r"^[\s#\[(*]*(?P<label>upstream[\w -]{0,20}|origin|forwarded|applied-upstream|source"
    r"|(?:backport|fetch|retriev|download|tak|cherry.pick)\w* from|backport\w*)\s*:"
    r"(?P<value>.*(?:\n[\s#\[]*https?://.*)*)",
    re.IGNORECASE | re.MULTILINE,
)
_TRAILER = re.compile(
    r"(?:cherry.picked from|backport\w* (?:of|from)|upstream) (?:commit )?([0-9a-f]{7,64})\b"
    r"|commit ([0-9a-f]{7,64}) upstream",
    re.IGNORECASE,
)
_COMMIT_ID = re.compile(r"(?<![0-9a-z])[0-9a-f]{7,64}(?![0-9a-z])", re.IGNORECASE)
_OUR_OWN = re.compile(
    r"\W*(inappropriate|n/a|not[ -](applicable|needed|upstreamable)|vendor)", re.I
)


class Provenance(NamedTuple):
    """The refs for a patch's line in upstream.map, and how they were found."""

    refs: list[Ref]  # empty where nothing is known
    how: str

    @property
    def has_fix(self) -> bool:
        return any(ref.must_land for ref in self.refs)


class Claims(NamedTuple):
    """What a patch's header says of where it came from."""

    cited: list[Ref]  # what the header calls the patch's upstream
    ids: list[str]  # every commit id that it mentions, `From` included
    own: str | None  # the line that says that the patch is not meant for upstream


def claims_of(header: str) -> Claims:
    fields = list(_FIELD.finditer(header))
    cited = [ref for field in fields for ref in _refs_in(field["label"], field["value"])]
    cited += (parse_ref("".join(groups)) for groups in _TRAILER.findall(header))
    own = (f"{f['label']}: {said[1]}" for f in fields if (said := _OUR_OWN.match(f["value"])))
    return Claims(list(dict.fromkeys(cited)), _COMMIT_ID.findall(header.lower()), next(own, None))


def trace(repository: Repository, patches: Sequence[Patch], pin: str) -> dict[str, Provenance]:
    """A file of several mails is traced mail by mail. Upstream may also have squashed them."""
    mails = [split if len(split := mails_of(patch)) > 1 else [] for patch in patches]
    asked = [piece for pair in zip(patches, mails, strict=True) for piece in (pair[0], *pair[1])]
    answers = iter(_trace_each(repository, asked, pin))
    return {
        patch.name: _joined(next(answers), list(islice(answers, len(split))))
        for patch, split in zip(patches, mails, strict=True)
    }


def _joined(whole: Provenance, mails: Sequence[Provenance]) -> Provenance:
    found = [mail for mail in mails if mail.has_fix]
    if not found or (len(found) < len(mails) and whole.has_fix):
        return whole
    refs = dict.fromkeys(ref for mail in mails for ref in mail.refs if ref.kind != "none")
    ways = dict.fromkeys(re.split("[;:]", mail.how)[0] for mail in found)
    lead = ", or ".join(sorted(ways, key=BY_CONTENT.__ne__))  # the weakest evidence first
    return Provenance(list(refs), f"{lead}; for {len(found)} of its {len(mails)} mails")


def _trace_each(repository: Repository, patches: Sequence[Patch], pin: str) -> list[Provenance]:
    claims = [claims_of(patch.header) for patch in patches]
    cited = {ref for claim in claims for ref in claim.cited}
    found = repository.find_commits(ref.value for ref in cited if ref.kind == "commit")
    asked = sorted((ref for ref in cited if ref.kind == "pull"), key=str)
    answers = resolve_all(repository, asked) if asked else {}
    # One that is another project's, or long gone, is no loss: content may still tell.
    pulls = {ref: answer for ref, answer in answers.items() if isinstance(answer, Resolved)}
    clues = [
        Clues(
            edits_of(patch),
            patch.subject,
            [*claim.ids, *_commits_of(claim, pulls)],
            [_file_change(diff) for diff in patch.diffs],
            [
                (diff.paths[0], b"".join(hunk.old), b"".join(hunk.new))
                for diff in patch.diffs
                for hunk in diff.hunks
            ],
        )
        for patch, claim in zip(patches, claims, strict=True)
    ]
    origins = find_origins(repository, clues, pin) if patches else []
    known = {ref for ref in cited if ref in pulls or ref.value in found}
    return [
        _confirmed(origin, claim, pulls) if origin else _unconfirmed(claim, known)
        for claim, origin in zip(claims, origins, strict=True)
    ]


def _file_change(diff: FileDiff) -> FileChange:
    old, new = diff.old, diff.new
    mode = new.mode if new.mode != old.mode else None
    return FileChange(None if diff.is_copy else old.path, new.path, mode, new.blob * diff.is_binary)


def _refs_in(label: str, value: str) -> Iterator[Ref]:
    for word in re.findall(r"[^\s\[\]()<>,]+", value):
        word = word.rstrip(".;").removeprefix("commit:")
        if number := re.fullmatch(r"(#?)([0-9]+)", word):
            is_pull = re.search(r"\b(pr|pull)\b", f"{label} {value}" if number[1] else label, re.I)
            word = f"pr:{number[2]}" if is_pull else ""
        with suppress(BadInput):
            if (ref := parse_ref(word)).kind in ("commit", "pull") and not ref.watch:
                yield ref


def _commits_of(claim: Claims, pulls: Mapping[Ref, Resolved]) -> list[str]:
    return [commit.oid for ref in claim.cited if ref in pulls for commit in pulls[ref].commits]


def _confirmed(origin: Origin, claim: Claims, pulls: Mapping[Ref, Resolved]) -> Provenance:
    for pull in (pulls[ref] for ref in claim.cited if ref in pulls):
        if set(origin.commits) <= {commit.oid for commit in pull.commits}:
            how = (
                f"its header names pull request {pull.ref.value}; {origin.how.rpartition('; ')[2]}"
            )
            # An open one's commits may change until it is merged; its number will not.
            words = [f"pr:{pull.ref.value}"] if pull.is_open else origin.commits
            return Provenance([parse_ref(word) for word in words], how)
    return Provenance([parse_ref(commit) for commit in origin.commits], origin.how)


def _unconfirmed(claim: Claims, known: set[Ref]) -> Provenance:
    if watched := [ref._replace(watch=True) for ref in claim.cited if ref in known]:
        return Provenance(watched, "its header cites this, but the content is not the patch's")
    if claim.own:
        return Provenance([parse_ref("none")], f'its header says "{claim.own}"')
    if claim.cited:
        return Provenance([], f"its header cites {claim.cited[0]}, which was not found upstream")
    return Provenance([], "no upstream commit makes its change")
