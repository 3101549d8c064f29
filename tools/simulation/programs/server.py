"""The simulated upstream's server: `server.py PORT FLAG`. It imports little, to boot quickly."""

import _socket  # `socket` would take as long to import as Python takes to start
import os
import sys

from routes import FLAG, ROUTES

# Nothing that a killed simulation leaves behind lives longer than this.
IDLE_SECONDS = 300


def count_boot() -> int:
    """Stands in for what differs from boot to boot, such as a hash seed, but can be replayed."""
    counter = os.open(os.environ["BOOT_COUNTER"], os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    os.write(counter, b".")
    return os.fstat(counter).st_size


def answer(path: str, state: dict[str, object]) -> tuple[int, str]:
    route, _, text = path[1:].partition("/")
    if route == "health":
        return 200, "ok"
    if route == "create":
        state["item"] = "10"
        return 200, "made"
    if route == "item" and "item" in state:
        return 200, str(state["item"])
    if route not in ROUTES:
        return 404, "not found"
    try:
        return ROUTES[route](text, state)
    except Exception as error:
        print(repr(error), flush=True)
        return 500, repr(error)


def serve(connection: _socket.socket, state: dict[str, object]) -> None:
    request = b""
    while b"\r\n\r\n" not in request:
        if not (received := connection.recv(65536)):
            return
        request += received
    status, body = answer(request.split()[1].decode(), state)
    head = f"HTTP/1.1 {status} -\r\ncontent-length: {len(body)}\r\nconnection: close\r\n\r\n"
    connection.sendall((head + body).encode())


def main() -> None:
    port, flag = sys.argv[1:]
    if flag != FLAG:
        sys.exit(f"unknown flag {flag}")
    state: dict[str, object] = {"boot": count_boot()}
    listener = _socket.socket()
    listener.setsockopt(_socket.SOL_SOCKET, _socket.SO_REUSEADDR, 1)
    listener.bind(("127.0.0.1", int(port)))
    listener.listen()
    listener.settimeout(IDLE_SECONDS)
    print(listener.getsockname()[1], flush=True)
    while True:
        connection = _socket.socket(fileno=listener._accept()[0])  # type: ignore[attr-defined]
        serve(connection, state)
        connection.close()


if __name__ == "__main__":
    main()
