"""The JSON Schema of fork.yaml, from the same types that read it."""

from typing import Any

import msgspec

from fork.overlay.config import Config


def config_schema() -> dict[str, Any]:
    schema: dict[str, Any] = _as_typed(msgspec.json.schema(Config))
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _as_typed(node: Any) -> Any:
    """forkgate reads `tag: 37` and `DEBUG: yes` as text, while an editor sees other types."""
    if isinstance(node, list):
        return [_as_typed(item) for item in node]
    if not isinstance(node, dict):
        return node
    widened = {key: _as_typed(value) for key, value in node.items()}
    if node.get("type") == "string":
        widened["type"] = ["string", "number", "boolean"]
    return widened
