"""The real `fork`, split off a process that has imported it already.

The workflows run over a hundred commands, and imports are half of what each costs. Run as a script
with a socket's path, this serves; with arguments after the path, it is the command.
"""

import marshal
import os
import socket
import sys


def ask(address, arguments):
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"."], [0, 1, 2])
        server.sendall(marshal.dumps((arguments, dict(os.environ), os.getcwd())))  # noqa: PTH109
        [code] = server.recv(1)
    sys.exit(code)


def serve(address):
    import atexit
    import gc
    import pkgutil

    import fork

    for module in pkgutil.walk_packages(fork.__path__, "fork."):
        if module.name != "fork.__main__":
            __import__(module.name)
    gc.freeze()

    server = socket.create_server(address, family=socket.AF_UNIX)
    os.write(1, b"ready\n")
    while True:
        client, _ = server.accept()
        if not (child := os.fork()):
            break
        with client:
            client.send(bytes([os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) % 256]))

    for number, stream in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(stream, number)
    sys.argv[1:], environment, folder = marshal.load(client.makefile("rb"))
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    try:
        fork.cli.main.main()
    except SystemExit as end:  # taking all those modules down would cost more than the command
        atexit._run_exitfuncs()
        sys.stdout.flush()
        os._exit(end.code)


if __name__ == "__main__":
    ask(sys.argv[1], sys.argv[2:]) if sys.argv[2:] else serve(sys.argv[1])
