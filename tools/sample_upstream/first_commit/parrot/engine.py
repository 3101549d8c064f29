"""The model. It repeats the prompt, and calls each tool with the prompt's last word."""

import json

from parrot.cache import TokenCache
from parrot.drafter import Drafter

WIDTH = 8


class Engine:
    def __init__(self, draft_tokens):
        self.cache = TokenCache()
        self.drafter = Drafter([1.0] * WIDTH) if draft_tokens else None
        self.tokens_per_step = 1 + draft_tokens

    def warm_up(self):
        self.decode("")

    def decode(self, prompt):
        if self.drafter:
            self.drafter.guess()
        return prompt.split()

    def complete(self, prompt):
        return " ".join(self.cache.pass_through(self.decode(prompt)))

    def call_tools(self, prompt, functions):
        word = "".join(self.decode(prompt)[-1:])
        calls = []
        for index, function in enumerate(functions):
            required = function.get("parameters", {}).get("required", [])
            arguments = json.dumps(dict.fromkeys(required, word))
            call = {"name": function["name"], "arguments": arguments}
            calls.append({"id": f"call_{index}", "type": "function", "function": call})
        return calls
