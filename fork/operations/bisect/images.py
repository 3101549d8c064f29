"""An image for a commit that has none: a release's, with the commit's installed files on top."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePosixPath

from docker.utils import parse_repository_tag
from msgspec.structs import replace

from fork.errors import ForkError, Undetermined
from fork.gate.config.gate import GateConfig
from fork.gate.images.build import Images
from fork.gate.images.engine import Engine, asking, temporary_name
from fork.gate.images.release_files import installed_at
from fork.gate.plan.arms import Arm, BuildSpec
from fork.gate.run.cleanup import GateRun
from fork.gate.runtimes.container_tree import tar_of
from fork.gate.runtimes.protocol import Unbuilt
from fork.gate.runtimes.source_tree import Trees
from fork.git.files import TreeEntry
from fork.ledger.receipts import BuiltImage


class CommitImages:
    """`built` is for the docker runtime, which then builds nothing itself."""

    def __init__(self, gate: GateConfig, run: GateRun, trees: Trees) -> None:
        self._run, self._trees, self._engine = run, trees, Engine()
        self._images = Images(gate, run, self._engine)
        self._of_releases: dict[str, BuiltImage | ForkError] = {}
        self._made: list[str] = []
        self.built: dict[str, BuiltImage] = {}

    def _of_release(self, spec: BuildSpec) -> BuiltImage:
        """Built once, with the overlay's Dockerfile, and checked as the gate would."""
        if spec.source not in self._of_releases:
            arm = Arm(f"bisect-image-{spec.commit[:9]}", "control-with", spec, [])
            log = self._run.open_log(arm.name)
            try:
                with self._run.progress(f"building {spec.tag}"), log.section("build") as output:
                    image = self._images.build(arm, self._run.folder / arm.name, output)
                self._made.append(image.artifact)
                self._images.verify(arm, image.artifact)
                self._of_releases[spec.source] = image
            except ForkError as error:
                said = log.clean("; ".join([error.message, *error.details[:1]]))
                self._of_releases[spec.source] = Unbuilt(f"{spec.tag}: {said}", hint=error.hint)
        if isinstance(found := self._of_releases[spec.source], ForkError):
            raise found
        return found

    def lay(self, spec: BuildSpec, release: BuildSpec) -> None:
        """Only files that differ are laid, so what a build generated in place of one stays."""
        image, name = self._of_release(release), temporary_name(self._run)
        had, wanted = self._installed(release), self._installed(spec)
        if not wanted:
            raise Unbuilt("it has none of the files in `image.installed`", hint="correct that key")
        changed = {
            path: place
            for place, (path, entry) in wanted.items()
            if place not in had or had[place][1] != entry
        }
        if (gone := _gone(had, wanted, spec.installed.values())) or changed:
            files = self._trees.files(spec, changed.__contains__)
            archive = tar_of({changed[path]: file for path, file in files.items()})
            image = replace(image, artifact=self._commit(image.artifact, gone, archive, name))
        self.built[spec.source] = replace(image, name=name)

    def close(self) -> None:
        """Unlike the gate's, these images serve nobody later, so their layers go too."""
        for image in reversed(self._made):
            with suppress(Undetermined), asking("remove an image"):
                names = (self._engine.image(image) or {}).get("RepoTags") or ()
                for name in (name for name in names if self._run.id in name):
                    self._engine.api.remove_image(name)
        self._engine.clear_up(self._run)

    def _installed(self, spec: BuildSpec) -> dict[str, tuple[str, TreeEntry]]:
        """By its place in the image: each file's path upstream, and its contents."""
        return {
            place: (path, entry)
            for path, entry in self._trees.entries(spec).items()
            if entry.is_blob and (place := installed_at(path, spec.installed))
        }

    def _commit(self, image: str, gone: list[str], archive: bytes, name: str) -> str:
        api, config = self._engine.api, (self._engine.image(image) or {})["Config"]
        # A commit can replace the container's entrypoint, but cannot take it away.
        start = {
            "entrypoint" if config.get("Entrypoint") else "command": ["rm", "-rf", "--", *gone]
        }
        with (
            self._engine.container(self._run, image, user="0", **start) as container,
            asking("lay the commit's files over the image"),
        ):
            if gone:
                api.start(container)
                if status := api.wait(container)["StatusCode"]:
                    message = f"`rm` of the files that it deletes ended with status {status}"
                    raise Unbuilt(message, hint="the image needs `rm`")
            api.put_archive(container, "/", archive)
            # Or the image would start as this container did.
            changes = [
                f"ENTRYPOINT {json.dumps(config.get('Entrypoint') or [])}",
                f"CMD {json.dumps(config.get('Cmd') or [])}",
                f"USER {config.get('User') or 0}",
            ]
            with self._run.starting():
                made = api.commit(container, *parse_repository_tag(name), changes=changes)
                self._made.append(made["Id"])
        return str(made["Id"])


def _gone(had: Iterable[str], wanted: Iterable[str], roots: Iterable[str]) -> list[str]:
    """Deleted files; or their folder, if all of it went, since Python imports an empty one too."""
    staying = {each for place in map(PurePosixPath, wanted) for each in (place, *place.parents)}
    staying |= {each for root in roots for each in PurePosixPath(root, "any").parents}
    gone = set()
    for place in map(PurePosixPath, set(had).difference(wanted)):
        emptied = [each for each in place.parents if each not in staying]
        gone.add(str(emptied[-1] if emptied else place))
    return sorted(gone)
