"""The Docker engine through its SDK, with its faults as our errors."""

import re
import tarfile
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import docker
from docker.errors import APIError, DockerException, NotFound
from docker.utils import parse_repository_tag
from requests import RequestException
from urllib3.exceptions import HTTPError

from fork.errors import Refused, Undetermined
from fork.gate.run.cleanup import GateRun, is_dead
from fork.gate.run.logs import log_command
from fork.ledger.receipts import BuiltImage

RUN_LABEL = "dev.forkgate.run"
TEMPORARY_REPOSITORY = "forkgate-temporary"
_PATIENCE_SECONDS = 600
_LINKS_IN_A_ROW = 8
# By the registry's words, not the status: engines pass its 404 on as a 404 or as a 500.
_NO_SUCH_IMAGE = re.compile(
    r"(manifest|name)[ _]unknown|(artifact|repository|manifest for) \S+ not found", re.IGNORECASE
)


@contextmanager
def asking(
    doing: str, hint: str = "check that `docker info` works", *, is_polling: bool = False
) -> Iterator[None]:
    """Logs a call of the engine for --verbose, and turns its failure into exit 3."""
    if not is_polling:
        log_command(f"docker: {doing}")
    try:
        yield
    except (DockerException, RequestException, HTTPError) as error:
        cause = error.explanation if isinstance(error, APIError) else None
        raise Undetermined(f"could not {doing}: {cause or error}", hint=hint) from None


def temporary_name(run: GateRun) -> str:
    """For an image that is being built. `Engine.clear_up` takes it off again."""
    return f"{TEMPORARY_REPOSITORY}:{run.id}.{uuid.uuid4().hex[:8]}"


class Engine:
    def __init__(self) -> None:
        with asking("reach the Docker engine"):
            self.api: Any = docker.from_env(timeout=_PATIENCE_SECONDS, max_pool_size=64).api

    def require_local(self) -> None:
        """Refuses a remote engine: probes go to 127.0.0.1, where anything else might answer."""
        host = urlsplit(self.api.base_url).hostname
        if host not in ("localhost", "127.0.0.1", "::1"):
            hint = "run the gate on that machine; `fork build --push` can stay here"
            raise Undetermined("the Docker engine is on another machine", hint=hint)

    def platform(self) -> str:
        with asking("ask the Docker engine for its platform"):
            return "{Os}/{Arch}".format_map(self.api.version())

    def image(self, name: str) -> dict[str, Any] | None:
        with asking(f"inspect {name}"), suppress(NotFound):
            return dict(self.api.inspect_image(name))
        return None

    def image_id(self, name: str) -> str | None:
        return image["Id"] if (image := self.image(name)) else None

    def tag(self, image: str, name: str) -> None:
        with asking(f"tag an image as {name}"):
            self.api.tag(image, *parse_repository_tag(name))

    def untag(self, name: str) -> None:
        with asking(f"remove the tag {name}"):
            self.api.remove_image(name, noprune=True)

    def fetch(self, image: BuiltImage) -> str:
        """The image's local id, after a pull if needed. Image stores may spell ids differently."""
        if found := self.image_id(image.artifact):
            return found
        if image.reference is None:
            raise Undetermined(
                f"the image {image.name} is not on this machine, and was never pushed",
                hint="go to the machine that has it, or `fork build --push` and `gate --prebuilt`",
            )
        return self.pull(image.reference)

    def pull(self, reference: str, platform: str | None = None) -> str:
        """The id that the image has here."""
        hint = "check the registry, and `docker login`"
        with asking(f"pull {reference}", hint):
            stream = self.api.pull(reference, platform=platform, stream=True, decode=True)
            errors = [line["error"] for line in stream if "error" in line]
        if errors or (found := self.image_id(reference)) is None:
            raise Undetermined(f"could not pull {reference}", details=errors, hint=hint)
        return found

    def push(self, name: str) -> str:
        """The manifest's digest. A refusal is only a line in the stream."""
        hint = "check the registry, and `docker login`"
        with asking(f"push {name}", hint):
            lines = list(self.api.push(*parse_repository_tag(name), stream=True, decode=True))
        if errors := [str(line["error"]) for line in lines if "error" in line]:
            unreachable = any(w in errors[0] for w in ("dial tcp", "timeout", "connection reset"))
            kind = Undetermined if unreachable else Refused
            raise kind(f"the registry did not take {name}", details=errors, hint=hint)
        said = [str(line.get("status", "")).partition("digest: ")[2].split() for line in lines]
        if not any(said):
            raise Undetermined(f"the push of {name} gave no digest", hint="push again")
        return next(words[0] for words in reversed(said) if words)

    def export(self, container: str) -> Iterator[bytes]:
        """All its files, as a tar stream."""
        with asking("read an image's files"):
            yield from self.api.export(container)

    def digest_in_registry(self, name: str) -> str:
        if digest := self.published_digest(name):
            return digest
        raise Undetermined(f"the registry does not have {name}", hint="check the name")

    def published_digest(self, name: str) -> str | None:
        """None only if the registry itself says that it has no such image."""
        with asking(f"ask the registry for {name}", "check the registry, and `docker login`"):
            try:
                return str(self.api.inspect_distribution(name)["Descriptor"]["digest"])
            except APIError as error:
                if _NO_SUCH_IMAGE.search(str(error.explanation)):
                    return None
                raise

    @contextmanager
    def container(self, run: GateRun, image: str, **options: Any) -> Iterator[str]:
        """Creates a container without starting it, and removes it afterwards."""
        with run.starting(), asking("create a container", "check `gate` in fork.yaml"):
            created = self.api.create_container(
                image, labels={RUN_LABEL: run.id}, use_config_proxy=False, **options
            )
        try:
            yield created["Id"]
        finally:
            self._remove(created["Id"])

    def inspect(self, container: str) -> dict[str, Any]:
        with asking("inspect a container", is_polling=True):
            return dict(self.api.inspect_container(container))

    def log_of(self, container: str) -> Iterator[bytes]:
        with asking("read a container's log"):
            yield from self.api.logs(container, stream=True, follow=False)

    def read_file(self, container: str, path: str) -> bytes | None:
        with asking(f"read {path} from the image"), suppress(NotFound):
            for _ in range(_LINKS_IN_A_ROW):
                chunks, facts = self.api.get_archive(container, path)
                with tempfile.TemporaryFile() as archive:
                    archive.writelines(chunks)
                    if target := (facts or {}).get("linkTarget"):
                        path = target
                        continue
                    archive.seek(0)
                    with tarfile.open(fileobj=archive) as tar:
                        member = tar.next()
                        file = tar.extractfile(member) if member and member.isfile() else None
                        return file.read() if file else None
        return None

    def clear_up(self, own: GateRun | None = None) -> None:
        """Remove all that is left of runs that are dead, and of `own`."""

        def is_over(run_id: str) -> bool:
            return (own is not None and run_id == own.id) or is_dead(run_id)

        self.remove_labelled(RUN_LABEL, is_over)
        with asking("list images"):
            images = self.api.images(TEMPORARY_REPOSITORY)
        for name in (name for image in images for name in image["RepoTags"] or ()):
            repository, _, tag = name.rpartition(":")
            if repository == TEMPORARY_REPOSITORY and is_over(tag.partition(".")[0]):
                # Another run may be at it too, or a container of the user's may hold the image.
                with suppress(Undetermined):
                    self.untag(name)

    def remove_labelled(self, label: str, is_doomed: Callable[[str], bool]) -> None:
        """Containers, then networks and volumes. `is_doomed` is given the label's value."""

        def doomed(found: list[dict[str, Any]] | None) -> list[dict[str, Any]]:
            ours = (each for each in found or () if RUN_LABEL in each["Labels"])
            return [each for each in ours if is_doomed(each["Labels"][label])]

        filters = {"label": label}
        with asking("list containers"):
            containers = self.api.containers(all=True, filters=filters)
        for container in doomed(containers):
            self._remove(container["Id"])
        with asking("list networks and volumes"):
            networks = doomed(self.api.networks(filters=filters))
            volumes = doomed(self.api.volumes(filters=filters)["Volumes"])
        for remove, found in (
            (self.api.remove_network, networks),
            (self.api.remove_volume, volumes),
        ):
            for each in found:
                with asking(f"remove {each['Name']}"), suppress(APIError):  # another is at it
                    remove(each["Name"])

    def _remove(self, container: str) -> None:
        with asking("remove a container"), suppress(NotFound):
            try:
                self.api.remove_container(container, force=True, v=True)
            except APIError as error:
                if error.status_code != 409:
                    raise
                self.api.wait(container, condition="removed")  # someone else is at it
