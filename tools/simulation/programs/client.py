"""The user's own test tool: `client.py PORT CASE`. It reads a file that no command line names."""

import socket
import sys

with open(f"cases/{sys.argv[2]}.txt") as case:  # noqa: PTH123 - pathlib is slow to import
    path, wanted = case.read().split()
with socket.socket() as connection:
    connection.connect(("127.0.0.1", int(sys.argv[1])))
    connection.sendall(f"GET {path} HTTP/1.1\r\nhost: server\r\n\r\n".encode())
    body = connection.makefile("rb").read().partition(b"\r\n\r\n")[2].decode()
print(body)
sys.exit(body != wanted)
