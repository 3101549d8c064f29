"""Where the repository that holds a folder begins."""

from pathlib import Path


def top_folder(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)
