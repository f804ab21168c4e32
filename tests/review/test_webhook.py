"""One webhook request, against servers on loopback."""

import logging
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from daews.review.actions import webhook
from daews.review.actions.webhook import Failure
from support.reviews import open_target


def send(url):
    return webhook.send(url, b"key", "act_1", b"{}")


def test_a_redirect_is_a_failure_and_is_not_followed():
    with open_target() as target:
        target.status = 307
        assert send(target.url) == Failure("the target answered 307", may_be_taken=False)
    assert len(target.requests) == 1


def test_proxies_and_netrc_are_ignored_and_the_url_is_not_logged(tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login someone password something\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with open_target() as target, open_target() as proxy:
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert send(f"{target.url}?key=hidden") is None
    ((headers, body),) = target.requests
    assert (body, "Authorization" in headers, proxy.requests) == (b"{}", False, [])
    assert "hidden" not in caplog.text


def test_a_failure_to_connect_or_to_answer_names_its_cause(monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 1)
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{server.getsockname()[1]}/hidden"
        assert send(url) == Failure("no connection: Connection refused", may_be_taken=False)
        server.listen()
        assert send(url) == Failure("no answer within 1 s", may_be_taken=True)


def test_the_body_of_the_answer_is_not_awaited():
    with ExitStack() as stack:
        server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        server.settimeout(60)
        pool = stack.enter_context(ThreadPoolExecutor(1))
        problem = pool.submit(send, f"http://127.0.0.1:{server.getsockname()[1]}/")
        connection = stack.enter_context(server.accept()[0])
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000000\r\n\r\n")
        assert problem.result() is None
