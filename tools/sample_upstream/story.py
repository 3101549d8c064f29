"""Parrot's history: three releases, each from its own branch, and three bugs.

      bug                        v0.1.0         v0.2.0                    v0.3.0
#14   drafter's embedding        dies at boot   dies at the first request fixed
#15   two streamed tool calls    drops one      fixed by a cherry-pick    fixed
#11   token cache, now and then  cuts replies   fixed, then reverted      relanded

Two later releases are told only on request: v0.4.0 has a bug that a variable avoids, and v0.5.0
fixes it. v0.5.0 also has #22, a fix that brings a test and needs a close merge on older releases.
"""

from pathlib import Path

from sample_upstream.repository import Edit, History

FIRST_COMMIT = Path(__file__).with_name("first_commit")

WRAP_CACHE = Edit(
    "parrot/cache.py",
    "        return self.slots[start : start + count]\n",
    "        return [self.slots[(start + offset) % SLOTS] for offset in range(count)]\n",
)
LIST_MODELS = Edit(
    "parrot/server.py",
    '            self.reply(200, {"status": "ok"})\n',
    '            self.reply(200, {"status": "ok"})\n'
    '        elif self.path == "/v1/models":\n'
    '            self.reply(200, {"data": [{"id": "parrot"}]})\n',
)
SKIP_WARM_UP = (
    Edit("parrot/__main__.py", "engine.warm_up()\n", ""),
    Edit("parrot/engine.py", '    def warm_up(self):\n        self.decode("")\n\n', ""),
)
EXPLAIN_DRAFTER = Edit(
    "parrot/drafter.py",
    'the large one."""\n',
    'the large one.\n\nThe large model checks each guess, so a wrong one costs only time.\n"""\n',
)
OWN_EMBEDDING = Edit(
    "parrot/drafter.py",
    "        # Sharing the large model's embedding saves memory.\n"
    "        self.embedding = target_embedding\n",
    "        # Sharing the large model's embedding saves memory, but needs equal widths.\n"
    "        can_share = len(target_embedding) == DRAFT_WIDTH\n"
    "        self.embedding = target_embedding if can_share else [1.0] * DRAFT_WIDTH\n",
)
KEEP_EVERY_CALL = Edit(
    "parrot/stream.py",
    '    current_call = step[-1]["index"]\n'
    '    return [token for token in step if token["index"] == current_call]\n',
    "    # With speculative decoding, one step can end a call and start the next.\n"
    "    return list(step)\n",
)
DOCUMENT_HOST = Edit(
    "README.md", "decoding.\n", "decoding.\nSet `PARROT_HOST` to listen on another address.\n"
)
BATCH_WORDS = (
    Edit("parrot/engine.py", "import json\n", "import json\nimport os\n"),
    Edit(
        "parrot/engine.py",
        "        return prompt.split()\n",
        '        if os.environ.get("PARROT_BATCH") == "0":\n'
        "            return prompt.split()\n"
        "        batch = dict.fromkeys(prompt.split())\n"
        "        return list(batch)\n",
    ),
)
KEEP_REPEATS = Edit("parrot/engine.py", "dict.fromkeys(prompt.split())", "tuple(prompt.split())")
STRIP_PUNCTUATION = (
    Edit("parrot/engine.py", "import os\n", "import os\nimport string\n"),
    Edit("parrot/engine.py", "[-1:])\n", "[-1:]).strip(string.punctuation)\n"),
    Edit("README.md", "another address.\n", "another address.\nTools get no punctuation.\n"),
    Edit(
        "tests/test_tools.py",
        "",
        "from parrot.engine import Engine\n\n\n"
        "def test_a_question_mark_is_no_part_of_a_city():\n"
        '    weather = {"name": "weather", "parameters": {"required": ["city"]}}\n'
        '    [call] = Engine(0).call_tools("Rain in Milano?", [weather])\n'
        '    assert "?" not in call["function"]["arguments"]\n',
    ),
)


def tell(history: History) -> None:
    sources = [FIRST_COMMIT / "README.md", *FIRST_COMMIT.glob("parrot/*.py")]
    files = {str(path.relative_to(FIRST_COMMIT)): path.read_text("utf-8") for path in sources}
    history.start("01-05", "Serve completions and tool calls", files)
    history.branch("release/0.1")
    release(history, "01-12", "0.1")

    wrap = "Wrap reads around the end of the token cache (#11)"
    wrapped = history.commit("01-19", wrap, WRAP_CACHE)
    history.commit("01-21", "List the models (#12)", LIST_MODELS)
    history.commit("01-26", "Start faster by skipping the warm-up (#13)", *SKIP_WARM_UP)
    history.commit("01-27", "Explain the drafter", EXPLAIN_DRAFTER)
    revert = f'Revert "{wrap}"\n\nIt may be behind a slowdown.\n\nThis reverts commit {wrapped}.'
    history.commit("02-02", revert, WRAP_CACHE.undone())
    history.branch("release/0.2")

    history.commit("02-03", "Share embeddings only when the widths match (#14)", OWN_EMBEDDING)
    keep = "Keep every tool call in a streamed step (#15)"
    kept = history.commit("02-05", keep, KEEP_EVERY_CALL)
    pick = f"[0.2] {keep} (#16)\n\n(cherry picked from commit {kept})"
    history.commit("02-06", pick, KEEP_EVERY_CALL, on="release/0.2")
    release(history, "02-09", "0.2")

    history.commit("02-16", f'Reland "{wrap}" (#18)\n\nThe slowdown was elsewhere.', WRAP_CACHE)
    history.commit("02-23", "Document PARROT_HOST (#19)", DOCUMENT_HOST)
    history.branch("release/0.3")
    release(history, "03-09", "0.3")


def tell_sequel(history: History) -> None:
    history.commit("03-16", "Decode a prompt's words in one batch (#20)", *BATCH_WORDS)
    history.branch("release/0.4")
    release(history, "04-06", "0.4")

    history.commit("04-13", "Keep repeated words in a batch (#21)", KEEP_REPEATS)
    history.commit("04-20", "Strip punctuation from a tool's argument (#22)", *STRIP_PUNCTUATION)
    history.branch("release/0.5")
    release(history, "05-04", "0.5")


def release(history: History, day: str, series: str) -> None:
    branch = f"release/{series}"
    version = Edit("parrot/__init__.py", "0.1.0.dev0", f"{series}.0")
    history.commit(day, f"Release {series}.0", version, on=branch)
    history.tag(f"v{series}.0", branch)
