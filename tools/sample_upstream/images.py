"""An image for each of Parrot's releases, as its makers would publish. Nothing is pulled."""

import subprocess
import tempfile
from pathlib import Path

import base_image

DOCKERFILE = """\
FROM {base}
LABEL org.opencontainers.image.title={name}
COPY parrot /app/parrot
WORKDIR /app
ENV PARROT_HOST=0.0.0.0
CMD ["python3", "-m", "parrot"]
"""


def build(name: str, tag: str, files: dict[str, str]) -> None:
    dockerfile = DOCKERFILE.format(base=base_image.ensure(), name=name)
    with tempfile.TemporaryDirectory() as context:
        Path(context, "parrot").mkdir()
        for path, text in {**files, "Dockerfile": dockerfile}.items():
            Path(context, path).write_text(text, "utf-8")
        command = ["docker", "build", "--quiet", "--tag", f"{name}:{tag}", context]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
