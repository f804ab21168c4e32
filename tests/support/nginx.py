"""A real nginx on loopback."""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from daews.stack.programs import find_program, free_address
from support.stack import eventually

_TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


@contextmanager
def run_nginx(directory: Path, locations: str) -> Iterator[str]:
    """Serves these `location` blocks, and gives the server's URL."""
    address = free_address()
    temporary = "".join(f"{name}_temp_path {directory}/{name};" for name in _TEMPORARY)
    config = directory / "nginx.conf"
    config.write_text(
        f"daemon off; master_process off; pid {directory}/nginx.pid; error_log stderr; events {{}}\n"
        f"http {{ access_log off; {temporary} server {{ listen {address};\n{locations}\n}} }}\n"
    )
    process = subprocess.Popen([find_program("nginx"), "-p", directory, "-c", config, "-e", "stderr"])

    def listens() -> bool:
        assert process.poll() is None, "nginx has ended"
        host, port = address.split(":")
        with socket.socket() as probe:
            return probe.connect_ex((host, int(port))) == 0

    try:
        eventually(listens, "nginx to listen")
        yield f"http://{address}"
    finally:
        process.terminate()
        process.wait(60)
