"""The HTTP front: /health, /v1/completions and /v1/chat/completions."""

import json
import os
import socketserver
import traceback
from http.server import BaseHTTPRequestHandler

from parrot import stream


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def __init__(self, address, engine):
        super().__init__(address, Handler)
        self.engine = engine


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/health":
            self.reply(200, {"status": "ok"})
        else:
            self.reply(404, {"error": {"message": "no such route"}})

    def do_POST(self):
        routes = {"/v1/completions": self.complete, "/v1/chat/completions": self.chat}
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path not in routes:
            self.reply(404, {"error": {"message": "no such route"}})
            return
        try:
            routes[self.path](json.loads(body))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            self.reply(400, {"error": {"message": f"bad request: {error!r}"}})
        except RuntimeError:
            # The engine cannot recover, so leave it to the supervisor to start a new one.
            traceback.print_exc()
            os._exit(1)

    def complete(self, request):
        text = self.server.engine.complete(request["prompt"])
        self.reply(200, {"choices": [{"index": 0, "text": text, "finish_reason": "stop"}]})

    def chat(self, request):
        engine, prompt = self.server.engine, request["messages"][-1]["content"]
        if functions := [tool["function"] for tool in request.get("tools", [])]:
            message = {"content": None, "tool_calls": engine.call_tools(prompt, functions)}
        else:
            message = {"content": engine.complete(prompt)}
        end = {"index": 0, "finish_reason": "tool_calls" if functions else "stop"}
        if not request.get("stream"):
            self.reply(200, {"choices": [{"message": {"role": "assistant", **message}, **end}]})
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for delta in stream.deltas(message, engine.tokens_per_step):
            self.send_event(json.dumps({"choices": [{"index": 0, "delta": delta}]}))
        self.send_event(json.dumps({"choices": [{"delta": {}, **end}]}))
        self.send_event("[DONE]")

    def send_event(self, data):
        self.wfile.write(f"data: {data}\n\n".encode())

    def reply(self, status, document):
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
