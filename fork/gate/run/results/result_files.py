"""Arms' results as files: for `--out` and `--join`, and for taking up an interrupted gate."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

import msgspec

from fork.errors import BadInput, writing
from fork.gate.compare.store import ReplyStore
from fork.gate.compare.transfer import take_replies, with_replies
from fork.gate.plan import overlay_files
from fork.gate.plan.arms import Arm
from fork.gate.plan.builds import Planned
from fork.gate.plan.inputs import fingerprints, variables
from fork.gate.plan.side_images import side_images
from fork.ledger.events import Record
from fork.ledger.receipts import ArmResult, digest
from fork.limits import REPLY_BYTES
from fork.overlay.transaction import work_folder

# The machine and its base images are not in an arm's key, and do change.
_RESUME_SECONDS = 24 * 3600


class Inputs(Record, frozen=True):
    """What the arms ran with beyond the binding. `--join` needs these to agree."""

    variables: dict[str, str]  # see `inputs.fingerprints`
    files: dict[str, str]  # the digests of those that a command could read
    images: dict[str, str] = {}  # noqa: RUF012  # see `side_images`

    def difference(self, other: "Inputs") -> str | None:
        pairs = (
            ("${{{}}}", self.variables, other.variables),
            ("{}", self.files, other.files),
            ("{} image", self.images, other.images),
        )
        found = (form.format(k) for form, a, b in pairs for k in a if b.get(k, a[k]) != a[k])
        return next(found, None)


class ResultFile(Record, frozen=True):
    forkgate_arms: Literal[1]
    binding: str  # the digest of the overlay that they ran for
    arms: list[ArmResult]
    seal: str
    inputs: Inputs = msgspec.field(default_factory=lambda: Inputs({}, {}))


class ResultWriter:
    """For `--out`. Make it before the arms run, to tell their inputs from their output."""

    def __init__(self, planned: Planned) -> None:
        self._gate, self._binding = planned.gate, digest(planned.binding)
        self._before = self._readable()

    def write(
        self, path: Path, arms: Sequence[Arm], results: Sequence[ArmResult], replies: ReplyStore
    ) -> None:
        names = variables(self._gate, (probe for arm in arms for probe in arm.everything))
        unwritten = dict(self._before.items() & self._readable().items())
        values = fingerprints(names, os.environ, self._binding, self._gate.stack_variables)
        images = side_images(self._gate, os.environ)  # an arm that ran only tests pulled none
        inputs = Inputs(values, unwritten, {name: id_ for name, id_ in images.items() if id_})
        write(path, self._binding, results, inputs, replies)

    def _readable(self) -> dict[str, str]:
        return overlay_files.readable(self._gate).shared if self._gate.reaches_overlay else {}


def write(
    path: Path,
    binding: str,
    arms: Sequence[ArmResult],
    inputs: Inputs,
    replies: ReplyStore | None = None,
) -> None:
    record = ResultFile(1, binding, list(arms), digest(binding, arms, inputs), inputs)
    data = msgspec.json.format(msgspec.json.encode(record), indent=1) + b"\n"
    blocks = [data] if replies is None else with_replies(data, arms, replies)
    with writing(path):
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            _write(path, blocks)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        _write(draft, blocks)
        draft.replace(path)


def _write(path: Path, blocks: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(blocks)


def read(path: Path, replies: ReplyStore | None = None) -> ResultFile:
    hint = "name the files that `fork gate --arm NAME --out FILE` wrote"
    if not path.is_file():
        raise BadInput("is no file" if path.exists() else "does not exist", hint=hint, file=path)
    with path.open("rb") as file:
        data = take_replies(file, REPLY_BYTES, replies)
    try:
        record = msgspec.json.decode(data, type=ResultFile)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BadInput(f"is not an arm's result: {error}", hint=hint, file=path) from None
    if record.seal != digest(record.binding, record.arms, record.inputs):
        raise BadInput("was changed after it was written", hint="run the arm again", file=path)
    return record


def files_in(places: Iterable[Path]) -> Iterator[Path]:
    for place in places:
        yield from sorted(place.rglob("*.json")) if place.is_dir() else [place]


class SavedArms:
    """Finished arms that no receipt holds yet."""

    def __init__(self, root: Path) -> None:
        self._folder = work_folder(root) / "finished"

    def put(self, key: str, arm: ArmResult) -> None:
        write(self._folder / f"{key}.json", "", [arm], Inputs({}, {}))

    def get(self, key: str) -> ArmResult | None:
        path = self._folder / f"{key}.json"
        try:
            is_recent = time.time() - path.stat().st_mtime < _RESUME_SECONDS
            return read(path).arms[0] if is_recent else None
        except (BadInput, FileNotFoundError):
            return None

    def clear(self) -> None:
        for path in self._folder.glob("*.json"):
            path.unlink(missing_ok=True)
