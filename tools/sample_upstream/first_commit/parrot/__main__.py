import argparse
import os

from parrot import __version__
from parrot.engine import Engine
from parrot.server import Server

parser = argparse.ArgumentParser(prog="parrot")
parser.add_argument("--host", default=os.environ.get("PARROT_HOST", "127.0.0.1"))
parser.add_argument("--port", type=int, default=8000)
options = parser.parse_args()

engine = Engine(draft_tokens=int(os.environ.get("DRAFT_TOKENS", "0")))
engine.warm_up()
server = Server((options.host, options.port), engine)
print(f"parrot {__version__} is listening on port {server.server_address[1]}", flush=True)
server.serve_forever()
