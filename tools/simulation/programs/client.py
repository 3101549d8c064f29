"""The user's own test tool: `client.py PORT CASE`. It reads a file that no command line names."""

import _socket  # `socket` would take as long to import as Python takes to start
import sys

with open(f"cases/{sys.argv[2]}.txt") as case:  # noqa: PTH123 - pathlib is slow to import
    path, wanted = case.read().split()
connection = _socket.socket()
connection.connect(("127.0.0.1", int(sys.argv[1])))
connection.sendall(f"GET {path} HTTP/1.1\r\nhost: server\r\n\r\n".encode())
body = b"".join(iter(lambda: connection.recv(65536), b"")).partition(b"\r\n\r\n")[2].decode()
print(body)
sys.exit(body != wanted)
