"""TCP proxies on loopback, which break connections as a network does."""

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


class Cable:
    """Carries connections to a port, unless it is "reset" or "silent"."""

    def __init__(self, target_port):
        self._target_port = target_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._fault = None
        self._open = []
        self._silenced = set()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        _hang_up(self._listener, *self._open)

    def cut(self, fault):
        """A connection that was silenced stays so, as when a router has forgotten it."""
        self._fault = fault
        self._silenced.update(self._open)
        if fault == "reset":
            _hang_up(*self._open)

    def mend(self):
        self._fault = None

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self._open.append(client)
                if self._fault is None:
                    self._connect(client)
                elif self._fault == "reset":
                    _hang_up(client)

    def _connect(self, client):
        try:
            server = socket.create_connection(("127.0.0.1", self._target_port))
        except OSError:
            return _hang_up(client)
        self._open.append(server)
        for ends in ((client, server), (server, client)):
            threading.Thread(target=self._relay, args=ends, daemon=True).start()
        return None

    def _relay(self, source, sink):
        with contextlib.suppress(OSError):
            while (data := source.recv(65536)) and source not in self._silenced:
                sink.sendall(data)
        if source not in self._silenced:
            _hang_up(source, sink)


def _hang_up(*sockets):
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()
