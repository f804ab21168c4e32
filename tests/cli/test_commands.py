"""How commands are loaded, and how they reach the sidecar."""

import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from daews.cli import commands
from daews.cli.main import COMMANDS, app
from daews.stack.programs import free_address, get_json


def test_the_list_of_commands_agrees_with_their_modules():
    modules = Path(commands.__file__).parent.glob("*/[!_]*.py")
    loaded = typer.main.get_command(app).commands
    found = {path.stem: (path.parent.name, loaded[path.stem].help.splitlines()[0]) for path in modules}
    assert found == COMMANDS


def test_help_imports_no_command():
    code = (
        "import sys; from daews.cli.main import app; app(['--help'], standalone_mode=False); "
        "sys.exit('daews.cli.commands' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=False).returncode == 0


@pytest.fixture
def server(monkeypatch):
    """Gives a URL and the paths that were requested. The environment names a proxy that is down."""
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_response(200 if self.path == "/target" else 307)
            self.send_header("Location", "/target")
            self.end_headers()
            self.wfile.write(b'{"detail": "moved"}')

        def log_message(self, *_):
            pass

    monkeypatch.setenv("http_proxy", f"http://{free_address()}")
    monkeypatch.setenv("no_proxy", "")
    with HTTPServer(("127.0.0.1", 0), Handler) as listening:
        threading.Thread(target=listening.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{listening.server_port}", paths
        listening.shutdown()


def test_a_command_uses_no_proxy_follows_no_redirect_and_keeps_its_argument_whole(server):
    url, paths = server
    result = CliRunner().invoke(app, ["action", "show", "..", "--url", f"{url}/prefix/"])
    assert (result.exit_code, result.stderr) == (1, "error: moved\n")
    assert paths == ["/prefix/api/v1/actions/%2E%2E"]


def test_the_local_stack_is_reached_without_a_proxy(server):
    url, paths = server
    assert get_json(f"{url}/start") == {"detail": "moved"}
    assert paths == ["/start", "/target"]


def test_a_sidecar_that_is_down_is_named_with_the_cause():
    url = f"http://{free_address()}"
    result = CliRunner().invoke(app, ["warning", "list", "--url", url])
    assert result.stderr == f"error: no daews answers at {url} (Connection refused); check --url\n"
