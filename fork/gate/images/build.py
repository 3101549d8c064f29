"""Builds an arm's image with the `docker` command, and checks that it holds what it should."""

import os
import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from msgspec.structs import replace

from fork.errors import ForkError, Undetermined
from fork.gate.config import secrets
from fork.gate.config.gate import GateConfig
from fork.gate.decide import past_failures
from fork.gate.images import copied_files, dockerfile
from fork.gate.images.base import BaseImage, find_base, platform_arguments
from fork.gate.images.context import write_context
from fork.gate.images.engine import Engine, temporary_name
from fork.gate.images.release_files import installed_at, read_release
from fork.gate.images.stamp import STAMP_PATH, make_stamp
from fork.gate.plan.arms import Arm, BuildSpec
from fork.gate.run.cleanup import GateRun
from fork.gate.runtimes.protocol import Mismatched, Unbuilt
from fork.gate.runtimes.source_tree import Trees
from fork.git.files import EXECUTABLE, REGULAR, File
from fork.git.runner import without_credentials
from fork.git.user.repo import UserRepo
from fork.ledger.ledger import digest_of
from fork.ledger.receipts import CANDIDATE, Build, BuiltImage, details, digest, receipts_in
from fork.overlay import pins
from fork.overlay.overlay import CONFIG_NAME, EVENTS_FOLDER
from fork.overlay.transaction import WORK

_NOT_THE_DOCKERFILES_FAULT = re.compile(
    rb"pull access denied|failed to resolve source metadata|manifest for \S+ not found|dial tcp"
    rb"|Cannot connect to the Docker daemon|buildx component is missing|no space left on device"
    rb"|TLS handshake timeout|toomanyrequests|Client\.Timeout exceeded"
)
_LOG_END_BYTES = 4096  # the builder's own error is last; a step's output may hold the same words
_FILES_SHOWN = 10  # a stale base may differ in hundreds
_RELEASE_LENGTH = 100  # with our suffix, within Docker's 128 characters for a tag
# Every gate writes to these, and no build is made of them.
_RECORDS = (EVENTS_FOLDER, "FORK.md", WORK)


class Verified(NamedTuple):
    """What could be checked of an image in which nothing was wrong."""

    paths: list[str]  # the patched files that are as they should be
    unverified: list[str]  # those that cannot be compared
    pin_doubt: str | None  # why nothing shows that the image holds the pinned release


class Images:
    """Builds and verifies the images of one gate's arms. Safe from any thread."""

    def __init__(self, gate: GateConfig, run: GateRun, engine: Engine) -> None:
        assert gate.overlay.config.image is not None and gate.dockerfile is not None
        self._gate, self._run, self._engine = gate, run, engine
        self._image, self._dockerfile = gate.overlay.config.image, gate.dockerfile
        self._commit = overlay_commit(gate)
        self._platform = platform_arguments(engine, self._image.platform)
        receipts = (receipt for _, receipt in receipts_in(gate.ledger))
        self._failed_before = {
            each.content for each in past_failures.known(gate.overlay.root, receipts)
        }

    def arguments(self, spec: BuildSpec) -> dict[str, str]:
        """The variables that its FROM lines can use. Secrets are not filled in."""
        return self._platform | self._build_args(spec)

    def build(self, arm: Arm, folder: Path, output: IO[bytes]) -> BuiltImage:
        spec, text = arm.spec, arm.spec.files[self._dockerfile]
        if spec.promoted:
            with suppress(Undetermined):  # a registry may drop old images; the report says so
                found = self._engine.fetch(spec.promoted)
                name = f"{self._image.name}:{_tag(arm, found)}"
                return replace(
                    spec.promoted, arm=arm.name, source=spec.source, artifact=found, name=name
                )
        named = dockerfile.base_of(text, secrets.expand_within(self.arguments(spec)))
        try:
            base = find_base(self._engine, named, self._image.platform) if named else None
        except Undetermined:
            self._run_builder(spec, text, folder, output)  # it knows best what is wrong
            raise
        if arm.role == CANDIDATE:
            text = dockerfile.with_labels(text, self._labels(spec, base))
        if (facts := self._engine.image(self._run_builder(spec, text, folder, output))) is None:
            hint = "build with the engine's own builder: `docker buildx use default`"
            raise Undetermined("the image that was built is not in the engine", hint=hint)
        if base:
            base.require_below(facts["RootFS"].get("Layers") or [])
        image = BuiltImage(
            arm.name,
            spec.source,
            facts["Id"],
            f"{self._image.name}:{_tag(arm, facts['Id'])}",
            base=base.id if base else None,
            base_layers=digest(base.layers) if base else None,
        )
        return self._stamped_before(arm, image) or image

    def stamped(self, arm: Arm, image: BuiltImage, folder: Path, output: IO[bytes]) -> BuiltImage:
        """The image with its stamp as one more layer, by which `gate --inside` recognises it."""
        facts = self._engine.image(image.artifact) or {}
        if image.stamp:
            return image
        if (facts.get("Config") or {}).get("OnBuild"):
            problem = "one more layer would set off its ONBUILD instructions"
            raise Undetermined(problem, hint="take them out")
        with self._engine.container(self._run, image.artifact, entrypoint=["-"]) as container:
            stamp = make_stamp(facts, self._engine.export(container))
        self._engine.tag(image.artifact, below := temporary_name(self._run))
        (context := folder / "stamp").mkdir(parents=True)
        (context / "Dockerfile").write_text(f"FROM {below}\nCOPY stamp {STAMP_PATH}\n")
        (context / "stamp").write_bytes(stamp)
        (context / "stamp").chmod(0o644)
        name = self._docker_build(temporary_name(self._run), [], context, {}, output)
        return self._as_stamped(arm, image, self._engine.image_id(name) or "", digest_of(stamp))

    def _stamped_before(self, arm: Arm, image: BuiltImage) -> BuiltImage | None:
        """The stamped image that `fork build` made of this one, so that a build stays one image."""
        for _, build in details(self._gate.ledger, "built", Build):
            for each in (each for each in build.images if each.unstamped == image.artifact):
                if self._engine.image_id(each.artifact):
                    return self._as_stamped(arm, image, each.artifact, each.stamp)
        return None

    def _as_stamped(
        self, arm: Arm, image: BuiltImage, artifact: str, stamp: str | None
    ) -> BuiltImage:
        name = f"{self._image.name}:{_tag(arm, artifact)}"
        image = replace(image, name=name, stamp=stamp, unstamped=image.artifact)
        return replace(image, artifact=artifact, reference=None)  # a promoted image has one

    def verify(self, arm: Arm, image: str) -> Verified:
        """Raises `Mismatched` if the image holds other patches, or another release."""
        spec, doubt = arm.spec, None
        names = (spec.promoted.artifact, spec.promoted.reference) if spec.promoted else ()
        if any(name and self._engine.image_id(name) == image for name in names):
            return Verified([], [], None)  # its own gate did that, with the series of its day
        comparable = [
            path
            for path in spec.paths
            if installed_at(path, spec.installed)
            and spec.patched.get(path, File(b"")).mode in (REGULAR, EXECUTABLE)
        ]
        with self._engine.container(self._run, image, entrypoint=["-"]) as container:
            read = partial(self._read, container, spec)
            found = {path: read(path) for path in comparable}
            if wrong := {
                p: how for p, data in found.items() if (how := _difference(spec, p, data))
            }:
                hint = "check the Dockerfile, .dockerignore and `image.installed`"
                message = "the image does not hold this arm's files"
                error = Mismatched(message, details=_at_image_paths(spec, wrong), hint=hint)
                error.paths = [path for path in wrong if found[path] is not None]
                raise error
            if arm.patch is None:  # an arm that lacks a patch has the base of the one that has it
                wrong, doubt = read_release(spec.release_files, read, comparable)
        if wrong:
            error = Mismatched(
                f"the image does not hold {spec.tag}",
                details=_at_image_paths(spec, wrong)[:_FILES_SHOWN],
                hint=f"build on {spec.tag}'s own image: check FROM, and any digest beside its "
                "tag, and `docker pull` it",
            )
            error.paths = list(wrong)[:_FILES_SHOWN]
            raise error
        return Verified(comparable, [path for path in spec.paths if path not in found], doubt)

    def content_of(self, spec: BuildSpec, image: BuiltImage, trees: Trees) -> str:
        """The digest under which a build's failures are remembered. A cold cache, a comment, a
        label, a patch's header or the base's name does not change it."""
        tree, path = trees.id_of(spec), self._dockerfile

        def content(instructions: object, base: str | None, context: str = spec.context) -> str:
            return digest(tree, {**spec.files, path: instructions}, context, base)

        # Older receipts know a base by its id, or not at all. What they saw must still count.
        text = spec.files[path]
        by_id = [content(dockerfile.essentials(text), base) for base in (image.base, None)]
        above_base = dockerfile.essentials_above_base(text, self.arguments(spec))
        by_layers = content(above_base, image.base_layers or image.base, spec.context_above_base)
        return next((each for each in by_id if each in self._failed_before), by_layers)

    def _read(self, container: str, spec: BuildSpec, path: str) -> bytes | None:
        place = installed_at(path, spec.installed)
        return self._engine.read_file(container, place) if place else None

    def _build_args(self, spec: BuildSpec) -> dict[str, str]:
        return {name: pins.fill(value, spec.tag) for name, value in self._image.args.items()}

    def _run_builder(self, spec: BuildSpec, text: bytes, folder: Path, output: IO[bytes]) -> str:
        """Returns a temporary name, since the engine may not know the id from `--iidfile`."""
        context, name = folder / "context", temporary_name(self._run)
        file = write_context(self._gate.overlay, spec, context, text)
        # A secret goes by the environment, since anyone can read a command line.
        args = self._build_args(spec)
        hidden = {name: secrets.expand(value) for name, value in args.items() if "${" in value}
        flags = [f"--build-arg={n}" + ("" if n in hidden else f"={v}") for n, v in args.items()]
        for number, (secret, source) in enumerate(self._image.secret_sources.items()):
            if secrets.is_reference(source):
                hidden[variable := f"FORKGATE_SECRET_{number}"] = secrets.expand(source)
                flags.append(f"--secret=id={secret},env={variable}")
            else:
                flags.append(f"--secret=id={secret},src={self._secret_file(secret, source)}")
            hidden["DOCKER_BUILDKIT"] = "1"  # the classic builder has no secrets
        return self._docker_build(name, [*flags, f"--file={file}"], context, hidden, output)

    def _secret_file(self, secret: str, source: str) -> Path:
        path = self._gate.overlay.root / Path(secrets.expand(source)).expanduser()
        if not os.access(path, os.R_OK):
            hint = "create it, or correct `image.secrets`: a variable is written ${NAME}"
            raise Undetermined(f"the file of the secret {secret} cannot be read", hint=hint)
        return path

    def _docker_build(
        self, name: str, flags: list[str], context: Path, hidden: dict[str, str], output: IO[bytes]
    ) -> str:
        platform = [f"--platform={self._image.platform}"] if self._image.platform else []
        command = ["docker", "build", "--force-rm", f"--tag={name}", *platform, *flags]
        # An attestation holds the time, and so would give each rebuild a new id.
        env = hidden | {"BUILDKIT_PROGRESS": "plain", "BUILDX_NO_DEFAULT_ATTESTATIONS": "1"}
        with self._run.child([*command, str(context)], context.parent, env, output) as child:
            if status := child.process.wait():
                raise _build_error(status, output)
        return name

    def _labels(self, spec: BuildSpec, base: BaseImage | None) -> dict[str, str]:
        name = dockerfile.base_image(spec.files[self._dockerfile], self.arguments(spec))
        url = without_credentials(self._gate.overlay.config.upstream.url)
        labels = {
            "org.opencontainers.image.version": spec.tag,
            "org.opencontainers.image.revision": self._commit,
            "org.opencontainers.image.base.name": name or "scratch",
            "org.opencontainers.image.base.digest": base.digest if base else None,
            "dev.forkgate.upstream.tag": spec.tag,
            "dev.forkgate.upstream.commit": spec.commit,
            "dev.forkgate.upstream.url": url if url.startswith("http") else None,
            "dev.forkgate.series.digest": f"sha256:{spec.series_digest}",
        }
        # A label cannot be removed, so the base's own is blanked rather than passed off as ours.
        inherited = base.labels if base else {}
        return {key: value or "" for key, value in labels.items() if value or key in inherited}


def _at_image_paths(spec: BuildSpec, faults: dict[str, str]) -> list[str]:
    return [f"{installed_at(path, spec.installed)} {how}" for path, how in faults.items()]


def _difference(spec: BuildSpec, path: str, found: bytes | None) -> str | None:
    """How a patched file in the image is not as the series leaves it."""
    wanted, stock = (f.data if (f := t.get(path)) else None for t in (spec.patched, spec.stock))
    if found == wanted:
        return None
    if found == stock:
        skipped = ", ".join(patch.name for patch in spec.patches if path in patch.paths)
        return f"is as upstream has it: the build skipped {skipped}"
    if found is None or wanted is None:
        return "is missing" if found is None else "should not be there"
    return f"is not {spec.tag}'s with this series: another base, or other patches"


def _tag(arm: Arm, artifact: str) -> str:
    release = re.sub(r"^[.-]|[^\w.-]", "_", arm.spec.tag, flags=re.ASCII)[:_RELEASE_LENGTH]
    short_id = artifact.partition(":")[2][:12]
    return f"{release}-{'cand' if arm.role == CANDIDATE else 'arm'}-{short_id}"


def _build_error(status: int, output: IO[bytes]) -> Undetermined | Unbuilt:
    output.seek(max(output.seek(0, os.SEEK_END) - _LOG_END_BYTES, 0))
    end = output.read()
    last = end.decode(errors="replace").strip().rpartition("\n")[2]
    if _NOT_THE_DOCKERFILES_FAULT.search(end):
        hint = "check the engine, the network and the base image's name"
        return Undetermined(f"docker build could not go on: {last}", hint=hint)
    return Unbuilt(f"docker build ended with status {status}", hint="read its log")


def overlay_commit(gate: GateConfig) -> str | None:
    """HEAD, if a fresh clone of it would give the same build. Else no commit can be claimed."""
    overlay, build_files = gate.overlay, gate.build_files()
    needed = [CONFIG_NAME, *build_files] + [overlay.paths.series] * bool(overlay.series.entries)
    needed += map(overlay.patch_path, overlay.series.entries)
    copied = copied_files.paths(overlay, build_files.get(gate.dockerfile or "", b""))
    try:
        tree = UserRepo(overlay.root)
        commit = tree.head()
        places = [_from_top(tree, path) for path in (".", *overlay.config.paths_above().values())]
        tracked = _listed(tree, places, "ls-files", "-z")
        status = _listed(tree, places, "status", "-z", "--porcelain", "--no-renames", "-uall")
    except ForkError:
        return None
    if not {_from_top(tree, path) for path in needed} <= set(tracked):
        return None
    inputs = [_from_top(tree, path) for path in (*copied, copied_files.ignore_file(overlay))]
    records = [_from_top(tree, path) for path in _RECORDS]
    for row in status:
        is_stray = row.startswith("??") and not _is_in(row[3:], inputs)
        if not is_stray and not _is_in(row[3:], records):
            return None
    return commit


def _from_top(tree: UserRepo, path: str) -> str:
    return posixpath.normpath(tree.prefix + path)


def _listed(tree: UserRepo, places: list[str], *arguments: str) -> list[str]:
    return os.fsdecode(tree.run(*arguments, "--", *places).stdout).split("\0")[:-1]


def _is_in(path: str, places: Iterable[str]) -> bool:
    return any(place in (".", path) or path.startswith(f"{place}/") for place in places)
