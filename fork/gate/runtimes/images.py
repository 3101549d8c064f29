"""Builds an arm's image with the `docker` command, and checks that it holds what it should."""

import posixpath
import re
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from fork.errors import Undetermined
from fork.gate import dockerfile, secrets
from fork.gate.arms import Arm, Recipe
from fork.gate.receipt import CANDIDATE, BuiltImage
from fork.gate.runtimes.context import write_context
from fork.gate.runtimes.engine import Engine
from fork.gate.runtimes.protocol import Mismatched, Unbuilt
from fork.gate.runtimes.run import Run
from fork.gate.setup import Setup
from fork.git.files import EXECUTABLE, REGULAR, File
from fork.git.runner import without_credentials
from fork.overlay import pins

_NOT_THE_DOCKERFILES_FAULT = re.compile(
    rb"pull access denied|failed to resolve source metadata|manifest for \S+ not found|dial tcp"
    rb"|Cannot connect to the Docker daemon|buildx component is missing|no space left on device"
    rb"|TLS handshake timeout|toomanyrequests|Client\.Timeout exceeded"
)


class Images:
    def __init__(self, setup: Setup, run: Run, engine: Engine) -> None:
        assert setup.overlay.config.image is not None and setup.dockerfile is not None
        self._setup, self._run, self._engine = setup, run, engine
        self._image, self._dockerfile = setup.overlay.config.image, setup.dockerfile

    def build(self, arm: Arm, folder: Path, output: IO[bytes]) -> BuiltImage:
        recipe, context, id_file = arm.recipe, folder / "context", folder / "image-id"
        args = {name: pins.fill(value, recipe.tag) for name, value in self._image.args.items()}
        text = recipe.files[self._dockerfile]
        base = dockerfile.base_image(text, args)
        if arm.role == CANDIDATE:
            text = dockerfile.with_labels(text, self._labels(recipe, base))
        write_context(self._setup.overlay, recipe, context, {self._dockerfile: text})
        # A secret goes by the environment, since anyone can read a command line.
        hidden = {name: secrets.expand(value) for name, value in args.items() if "${" in value}
        flags = [f"--build-arg={n}" + ("" if n in hidden else f"={v}") for n, v in args.items()]
        command = ["docker", "build", "--force-rm", f"--iidfile={id_file}", *flags]
        command += [f"--file={context / self._dockerfile}", str(context)]
        # An attestation holds the time, and so would give each rebuild a new id.
        env = hidden | {"BUILDKIT_PROGRESS": "plain", "BUILDX_NO_DEFAULT_ATTESTATIONS": "1"}
        with self._run.child(command, folder, env, output) as child:
            if status := child.process.wait():
                raise _build_error(status, output)
        if (artifact := self._engine.image_id(id_file.read_text().strip())) is None:
            hint = "build with the engine's own builder: `docker buildx use default`"
            raise Undetermined("the image that was built is not in the engine", hint=hint)
        name = f"{self._image.name}:{_tag(arm, artifact)}"
        return BuiltImage(arm.name, recipe.source, artifact, name, self._base_id(text, args))

    def verify(self, recipe: Recipe, image: str) -> tuple[list[str], list[str]]:
        """The touched files that are as they should be, and those that cannot be compared."""
        places = {
            path: place
            for path in recipe.paths
            if (place := installed_at(path, recipe.installed))
            and recipe.patched.get(path, File(b"")).mode in (REGULAR, EXECUTABLE)
        }
        if places:
            with self._engine.container(self._run, image, entrypoint=["-"]) as container:
                found = {p: self._engine.read_file(container, at) for p, at in places.items()}
            faults = {path: _fault(recipe, path, data) for path, data in found.items()}
            wrong = {path: f"{places[path]} {how}" for path, how in faults.items() if how}
            if wrong:
                hint = "check the Dockerfile, .dockerignore and `image.installed`"
                message = "the image does not hold this arm's files"
                error = Mismatched(message, details=list(wrong.values()), hint=hint)
                error.paths = [path for path in wrong if found[path] is not None]
                raise error
        return list(places), [path for path in recipe.paths if path not in places]

    def _labels(self, recipe: Recipe, base: str | None) -> dict[str, str]:
        labels = {
            "org.opencontainers.image.version": recipe.tag,
            "org.opencontainers.image.base.name": base or "scratch",
            "dev.forkgate.upstream.tag": recipe.tag,
            "dev.forkgate.upstream.commit": recipe.commit,
            "dev.forkgate.series.digest": f"sha256:{recipe.series_digest}",
        }
        url = without_credentials(self._setup.overlay.config.upstream.url)
        return labels | ({"dev.forkgate.upstream.url": url} if url.startswith("http") else {})

    def _base_id(self, text: bytes, args: Mapping[str, str]) -> str | None:
        base = dockerfile.base_image(text, secrets.expand_within(dict(args)))
        try:
            return self._engine.image_id(base) if base else None
        except Undetermined:
            return None  # a name that we could not work out, which the engine calls invalid


def installed_at(path: str, installed: Mapping[str, str]) -> str | None:
    """Where an upstream file is in the image, by the longest key that fits it."""
    for key in sorted(installed, key=lambda key: len(posixpath.normpath(key)), reverse=True):
        prefix, place = posixpath.normpath(key).strip("/"), installed[key]
        if prefix == path:
            return place + posixpath.basename(path) if place.endswith("/") else place
        if prefix in ("", "."):
            return posixpath.join(place, path)
        if path.startswith(f"{prefix}/"):
            return posixpath.join(place, path.removeprefix(f"{prefix}/"))
    return None


def _fault(recipe: Recipe, path: str, found: bytes | None) -> str | None:
    wanted, stock = (f.data if (f := t.get(path)) else None for t in (recipe.patched, recipe.stock))
    if found == wanted:
        return None
    if found == stock:
        skipped = ", ".join(patch.name for patch in recipe.patches if path in patch.paths)
        return f"is as upstream has it: the build skipped {skipped}"
    if found is None or wanted is None:
        return "is missing" if found is None else "should not be there"
    return f"is not {recipe.tag}'s with this series: another base, or other patches"


def _tag(arm: Arm, artifact: str) -> str:
    release = re.sub(r"^[.-]|[^\w.-]", "_", arm.recipe.tag, flags=re.ASCII)[:100]
    return f"{release}-{'cand' if arm.role == CANDIDATE else 'arm'}-{artifact[7:19]}"


def _build_error(status: int, output: IO[bytes]) -> Undetermined | Unbuilt:
    output.seek(max(output.seek(0, 2) - 4096, 0))
    end = output.read()
    last = end.decode(errors="replace").strip().rpartition("\n")[2]
    if _NOT_THE_DOCKERFILES_FAULT.search(end):
        hint = "check the engine, the network and the base image's name"
        return Undetermined(f"docker build could not go on: {last}", hint=hint)
    return Unbuilt(f"docker build ended with status {status}", hint="read its log")
