"""An image for each of Parrot's releases, as its makers would publish. Nothing is pulled."""

import subprocess
import tempfile
from pathlib import Path

import base_image

# Images that are built on top inherit it, so it finds a fork's candidates too.
LABEL = "dev.forkgate.sample"
DOCKERFILE = """\
FROM {base}
LABEL {label}={name}
COPY parrot /app/parrot
WORKDIR /app
ENV PARROT_HOST=0.0.0.0
CMD ["python3", "-m", "parrot"]
"""


def build(name: str, tag: str, files: dict[str, str]) -> None:
    dockerfile = DOCKERFILE.format(base=base_image.ensure(), label=LABEL, name=name)
    with tempfile.TemporaryDirectory() as context:
        Path(context, "parrot").mkdir()
        for path, text in {**files, "Dockerfile": dockerfile}.items():
            Path(context, path).write_text(text, "utf-8")
        command = ["docker", "build", "--quiet", "--tag", f"{name}:{tag}", context]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise base_image.Unavailable(f"docker build failed: {done.stderr.strip()}")
