"""A git server on 127.0.0.1 that wants a token."""

import os
import subprocess
import threading
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


@contextmanager
def private_server(repo, token):
    login = "Basic " + b64encode(f"x-access-token:{token}".encode()).decode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.headers["Authorization"] != login:
                self.wfile.write(b"HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm=git\r\n\r\n")
                return
            path, _, query = self.path.partition("?")
            env = os.environ | {"GIT_PROJECT_ROOT": repo.path, "GIT_HTTP_EXPORT_ALL": "1"}
            env |= {"REQUEST_METHOD": self.command, "PATH_INFO": path, "QUERY_STRING": query}
            env["CONTENT_TYPE"] = self.headers.get("Content-Type", "")
            reply = subprocess.check_output(["git", "http-backend"], input=body, env=env)
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply)

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
