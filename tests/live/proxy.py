"""A loopback TCP proxy that breaks its connections on request."""

import socket
import threading
from contextlib import suppress


class Proxy:
    """Stands before a server that the test has started."""

    def __init__(self, address):
        host, _, port = address.rpartition(":")
        self._server, self._listener = (host, int(port)), socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.cuts, self.refusing, self._fatal = 0, False, None
        self._allowance, self._sockets = {}, []
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._sockets.append(self._listener)
        self.cut()
        self._listener.close()

    def cut_after(self, direction, count):
        """Cut once `count` more bytes have gone "up" to the server or "down" from it."""
        self._allowance = {direction: count}

    def cut_at(self, pattern):
        """Cut in place of passing down the first bytes that match."""
        self._fatal = pattern

    def cut(self):
        self._fatal = None
        sockets, self._sockets, self._allowance = self._sockets, [], {}
        self.cuts += 1
        for end in sockets:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                if self.refusing:
                    client.close()
                    continue
                server = socket.create_connection(self._server)
                self._sockets += [client, server]
                for way in ((client, server, "up"), (server, client, "down")):
                    way[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=way, daemon=True).start()

    def _pump(self, source, sink, direction):
        with source, suppress(OSError):
            while data := source.recv(2**16):
                if direction == "down" and (fatal := self._fatal) and fatal.search(data):
                    self.cut()
                    return
                allowance = self._allowance
                if direction in allowance:
                    if len(data) > allowance[direction]:
                        sink.sendall(data[: allowance[direction]])
                        self.cut()
                        return
                    allowance[direction] -= len(data)
                sink.sendall(data)
