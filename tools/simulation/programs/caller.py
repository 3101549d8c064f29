"""The user's own check of a library, run in its tree: `caller.py PATH ANSWER`, or `... FILE`."""

import sys

words = sys.argv[1:]
if len(words) == 1:
    with open(words[0]) as case:  # noqa: PTH123 - pathlib is slow to import
        words = case.read().split()
path, wanted = words
_, route, text = path.split("/")
sys.path.insert(0, "")
answer = __import__("routes").ROUTES[route]
# Two calls in each of two states meet a bug of every other request or boot.
try:
    replies = [answer(text, state) for state in [{"boot": 1}, {"boot": 2}] * 2]
except Exception as error:
    sys.exit(repr(error))  # the gate would quote a traceback, and it would be taken for its own
print(replies)
sys.exit(set(replies) != {(200, wanted)})
