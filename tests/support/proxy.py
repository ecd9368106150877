"""A TCP proxy on loopback that makes one reply late, and hides all that follows it."""

import contextlib
import socket
import threading


class LateReplyProxy:
    """Holds the first reply that contains `marker` until `release` is set. Its client then hears
    no more, not even of the server's goodbye, until it speaks again and is cut off."""

    def __init__(self, target_port, marker):
        self._target_port = target_port
        self._marker = marker
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.holding = threading.Event()
        self.release = threading.Event()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.release.set()
        _hang_up(self._listener)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(("127.0.0.1", self._target_port))
                late = threading.Event()
                for relay in (self._requests, self._replies):
                    threading.Thread(target=relay, args=(client, server, late), daemon=True).start()

    def _requests(self, client, server, late):
        with contextlib.suppress(OSError):
            while (data := client.recv(65536)) and not late.is_set():
                server.sendall(data)
        _hang_up(client, server)

    def _replies(self, client, server, late):
        with contextlib.suppress(OSError):
            while data := server.recv(65536):
                if self._marker in data and not self.holding.is_set():
                    late.set()
                    self.holding.set()
                    self.release.wait()
                    return client.sendall(data)
                client.sendall(data)
        return _hang_up(client, server)


def _hang_up(*sockets):
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()
