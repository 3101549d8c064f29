"""The little that the gate needs to know of a Dockerfile."""

import re
from collections.abc import Mapping

_VARIABLE = re.compile(r"\$(?:\{(\w+)(?::?-([^}]*))?\}|(\w+))")


def instructions(data: bytes) -> list[tuple[str, str]]:
    """Each keyword and the rest of its line, with continuations joined and comments gone."""
    lines = data.decode("utf-8-sig", errors="replace").splitlines()
    kept = "\n".join(line for line in lines if line.strip() and not line.lstrip().startswith("#"))
    rows = (row.split() for row in re.sub(r"\\[ \t]*\n", "", kept).split("\n"))
    return [(words[0].upper(), " ".join(words[1:])) for words in rows if words]


def essentials(data: bytes) -> list[tuple[str, str]]:
    """The instructions that can change how the image behaves."""
    return [row for row in instructions(data) if row[0] not in ("LABEL", "MAINTAINER")]


def base_image(data: bytes, build_args: Mapping[str, str]) -> str | None:
    """What the last stage is built on."""
    values: dict[str, str] = {}
    stages: dict[str, str] = {}
    base = None
    for keyword, rest in instructions(data):
        words = [word for word in rest.split() if not word.startswith("--")]
        if keyword == "ARG" and base is None:
            for name, _, default in (word.partition("=") for word in words):
                values[name] = build_args.get(name, _expand(default.strip("\"'"), values))
        elif keyword == "FROM" and words:
            named = _expand(words[0].strip("\"'"), values)
            base = stages.get(named.lower(), named)
            if len(words) == 3:
                stages[words[2].lower()] = base
    return None if base == "scratch" else base


def copied(data: bytes) -> list[str]:
    """The paths and globs that it takes from the build context."""
    sources = []
    for keyword, rest in instructions(data):
        if keyword in ("COPY", "ADD") and "--from=" not in rest:
            words = re.findall(r'"([^"]*)"', rest) if "[" in rest else rest.split()
            sources += [word for word in words[:-1] if not word.startswith(("--", "<<"))]
        elif keyword == "RUN":
            mounts = (m for m in re.findall(r"--mount=(\S+)", rest) if "from=" not in m)
            sources += [s for m in mounts for s in re.findall(r"\b(?:source|src)=([^,]+)", m)]
    return sources


def with_labels(data: bytes, labels: Mapping[str, str]) -> bytes:
    """One instruction for all: the classic builder makes a layer for each `--label`."""
    plain = {key: re.sub(r"[^\w .,:/@+=~-]", "_", value) for key, value in labels.items()}
    pairs = " ".join(f'{key}="{value}"' for key, value in plain.items())
    return data + f"\n\nLABEL {pairs}\n".encode()


def _expand(text: str, values: Mapping[str, str]) -> str:
    return _VARIABLE.sub(lambda m: values.get(m[1] or m[3]) or m[2] or "", text)
