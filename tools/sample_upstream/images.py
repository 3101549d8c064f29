"""An image for each of Parrot's releases, as its makers would publish. Nothing is pulled."""

import io
import subprocess
import tarfile

import base_image

# Images that are built on top inherit it, so it finds a fork's candidates too.
LABEL = "dev.forkgate.sample"
SETTINGS = ("WORKDIR /app", "ENV PARROT_HOST=0.0.0.0")


def build(name: str, tag: str, files: dict[str, str]) -> None:
    """One commit of a container: `docker build` would make a layer for each setting."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path in (path for path in files if path.startswith("parrot/")):
            member, data = tarfile.TarInfo(f"app/{path}"), files[path].encode()
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    changes = [f"--change={setting}" for setting in (*SETTINGS, f"LABEL {LABEL}={name}")]
    container = _docker("create", base_image.ensure(), "python3", "-m", "parrot")
    try:
        _docker("cp", "-", f"{container}:/", stdin=archive.getvalue())
        _docker("commit", *changes, container, f"{name}:{tag}")
    finally:
        _docker("rm", container)


def _docker(*arguments: str, stdin: bytes = b"") -> str:
    done = subprocess.run(["docker", *arguments], input=stdin, capture_output=True)
    if done.returncode:
        raise base_image.Unavailable(
            f"docker {arguments[0]} failed: {done.stderr.decode().strip()}"
        )
    return done.stdout.decode().strip()
