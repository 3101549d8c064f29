"""The real `fork` or pytest, split off a process that has imported it already.

Some tests start them hundreds of times, and imports are most of what each start costs. As a script,
`serve PROGRAM SOCKET` waits for work, and `ask PROGRAM ARGUMENT...` is the command.
"""

import marshal
import os
import socket
import sys


def command(program):
    """Starts it in the usual way, unless the test has given it to the fixture `preload`."""
    return [sys.executable, "-IS", __file__, "ask", program]


def ask(program, *arguments):
    if not (address := os.environ.get(f"PRELOADED_{program}")):
        os.execv(sys.executable, [sys.executable, "-m", program, *arguments])
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"."], [0, 1, 2])
        server.sendall(marshal.dumps((arguments, dict(os.environ), os.getcwd())))  # noqa: PTH109
        code = server.recv(1)
    sys.exit(code[0] if code else f"{program} crashed")


def load_fork():
    import pkgutil

    import fork

    for module in pkgutil.walk_packages(fork.__path__, "fork."):
        if module.name != "fork.__main__":
            __import__(module.name)
    for name in ("jinja2", "rich.console", "rich.table"):  # fork loads these on first use
        __import__(name)
    return fork.cli.main.main


def load_pytest():
    import runpy

    import pytest
    from _pytest.config import default_plugins

    plugins = [f"_pytest.{name}" for name in default_plugins]
    for name in (*plugins, "pdb", "pygments.lexers.python"):
        __import__(name)

    def main():
        """What `python -m` would have made of the folder and the environment."""
        folders = [".", *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
        sys.path[:0] = map(os.path.abspath, folders)
        sys.dont_write_bytecode = bool(os.environ.get("PYTHONDONTWRITEBYTECODE"))
        runpy.run_module(pytest.__name__, run_name="__main__")

    return main


def serve(program, address):
    import atexit
    import gc
    import signal

    main = {"fork": load_fork, "pytest": load_pytest}[program]()
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # nobody waits for the children
    with socket.create_server(address, family=socket.AF_UNIX) as server:
        os.write(1, b"ready\n")
        while (client := server.accept()[0]) and os.fork():
            client.close()

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number, stream in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(stream, number)
        os.close(stream)
    sys.argv[1:], environment, folder = marshal.load(client.makefile("rb"))
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    try:
        main()
    except SystemExit as end:  # taking all those modules down would cost more than the command
        atexit._run_exitfuncs()
        sys.stdout.flush()
        client.send(bytes([end.code]))
        os._exit(0)


if __name__ == "__main__":
    {"ask": ask, "serve": serve}[sys.argv[1]](*sys.argv[2:])
