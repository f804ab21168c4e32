"""A TCP proxy on loopback whose connections can go silent, as when a firewall forgets them."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


@contextmanager
def silent_proxy(port: int) -> Iterator[tuple[int, Callable[[], None]]]:
    """Gives its own port, and a function that silences the connections that are open then."""
    sockets: list[socket.socket] = []
    silenced: set[socket.socket] = set()

    def forward(source: socket.socket, target: socket.socket) -> None:
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and source not in silenced:
                target.sendall(data)
            if source not in silenced:
                target.shutdown(socket.SHUT_WR)

    def accept(listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                pair = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                sockets.extend(pair)
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=forward, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, args=(listener,), daemon=True).start()
        try:
            yield listener.getsockname()[1], lambda: silenced.update(sockets.copy())
        finally:
            for each in (listener, *sockets):
                with suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)
                each.close()
