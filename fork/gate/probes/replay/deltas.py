"""Joins the deltas of an OpenAI-style stream, since a server may cut one reply anywhere."""

from typing import Any

# Each chunk holds the next piece of these. Any other value is repeated, or sent once.
_IN_PIECES = {"content", "text", "reasoning", "reasoning_content", "refusal", "name", "arguments"}
_BY_INDEX = {"choices", "tool_calls"}


def joined(events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """`events` are {event, data}. Each run of chunks becomes one; other events stay as they are."""
    result: list[dict[str, Any]] = []
    run: dict[str, Any] | None = None
    for event in events:
        if not (isinstance(event["data"], dict) and isinstance(event["data"].get("choices"), list)):
            run = None
            result.append(event)
            continue
        if run is None or run["event"] != event["event"]:
            run = {"event": event["event"], "data": {}}
            result.append(run)
        try:
            _add(run["data"], event["data"])
        except RecursionError:
            return events
    return result


def _add(whole: dict[str, Any], chunk: dict[str, Any]) -> None:
    for key, value in chunk.items():
        if value in (None, "", []):
            continue
        if key in _BY_INDEX and isinstance(value, list):
            for position, item in enumerate(value):
                index = item.get("index", position) if isinstance(item, dict) else position
                _add(whole, {key: {str(index): item}})
        elif isinstance(value, dict):
            if not isinstance(whole.get(key), dict):
                whole[key] = {}
            _add(whole[key], value)
        elif _continues(key, whole.get(key), value):
            whole[key] = whole[key] + value
        else:
            whole[key] = value


def _continues(key: str, before: Any, value: Any) -> bool:
    """A list, such as that of logprobs, has an entry for each token."""
    is_a_piece = isinstance(value, list) or (isinstance(value, str) and key in _IN_PIECES)
    return is_a_piece and type(before) is type(value)
