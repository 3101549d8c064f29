"""Cuts a message into the deltas of a streamed reply, one for each decoding step."""

import re


def deltas(message, tokens_per_step):
    yield {"role": "assistant"}
    for step in steps(re.findall(r"\S+\s*", message["content"] or ""), tokens_per_step):
        yield {"content": "".join(step)}
    for step in steps(list(call_tokens(message.get("tool_calls", []))), tokens_per_step):
        yield {"tool_calls": call_delta(step)}


def steps(tokens, size):
    return [tokens[start : start + size] for start in range(0, len(tokens), size)]


def call_tokens(calls):
    for index, call in enumerate(calls):
        yield {**call, "index": index, "function": {**call["function"], "arguments": ""}}
        yield {"index": index, "function": {"arguments": call["function"]["arguments"]}}


def call_delta(step):
    current_call = step[-1]["index"]
    return [token for token in step if token["index"] == current_call]
