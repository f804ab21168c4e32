"""Starts the sidecar, and stops it cleanly."""

import gc
import ipaddress
import logging
import os
import signal
import socket
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import uvicorn

from daews.config.schema import Config
from daews.errors import InputError
from daews.ingest.sensitive import require_key
from daews.layers import streams_of
from daews.server.access import Gate, Keyring
from daews.server.app import create_app
from daews.server.grounding import Grounder
from daews.server.intake import Intake
from daews.server.pairing import Pairing
from daews.server.reviewing import Errands, ReviewedBoard
from daews.server.serving import Server
from daews.server.sidecar import Sidecar
from daews.server.sign_on import SignOn
from daews.server.supervisor import Supervisor
from daews.store.database import Store, StoreError
from daews.store.status import register
from daews.telemetry.settings import wanted_signals

_DRAIN_SECONDS = 15

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    host: str
    port: int
    grpc_port: int | None
    store_url: str
    require_token: bool
    tokens: str
    tokens_file: Path | None
    retention: int
    max_journal_bytes: int


def run(config: Config, options: Options) -> None:
    """Serves until SIGTERM or SIGINT. Raises InputError if the sidecar cannot start."""
    require_key(config.models)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("daews").setLevel(logging.INFO)
    for number in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises the signal again once it has drained
        signal.signal(number, lambda *_: sys.exit(0))
    # A scrape gives up the interpreter several times, and by default waits 5 ms each time to get it back.
    sys.setswitchinterval(0.0005)
    with ExitStack() as resources:
        listener = resources.enter_context(_bind(options.host, options.port))
        address, port = listener.getsockname()[:2]
        trusting = ipaddress.ip_address(address).is_loopback and not options.require_token
        exporting = None
        if signals := wanted_signals(os.environ):
            from daews.telemetry.sdk import Exporting  # the SDK is not even loaded without an endpoint

            exporting = Exporting(signals)
            resources.callback(exporting.stop)
        try:
            sidecar = _start(config, options, trusting, resources)
        except StoreError as error:
            raise InputError(f"the store failed during start-up: {error}") from None
        if exporting:
            exporting.watch(sidecar.board.samples)
        settings = uvicorn.Config(
            create_app(sidecar, tracing="traces" in signals),
            log_config=None,
            access_log=False,  # a URL may hold a token
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,  # longer than a load balancer's usual minute
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
        gc.freeze()  # a full collection would otherwise walk every imported module, and stall the loop
        listener.listen(settings.backlog)
        shown = f"[{address}]" if ":" in address else address
        log.info("serving http://%s:%d from the store %s", shown, port, sidecar.store.name)
        Server(settings, sidecar, shown, options.grpc_port).run([listener])


def _bind(host: str, port: int) -> socket.socket:
    """Comes first, so that a taken port is reported before any reference is fitted."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise InputError(
            f"cannot listen on {host}:{port}: {error.strerror}; change --host or --port"
        ) from None
    return listener


def _start(config: Config, options: Options, trusting: bool, resources: ExitStack) -> Sidecar:
    models = {model.name: model for model in config.models}
    streams = {stream.model.name: stream for model in config.models for stream in streams_of(model)}
    store = Store(options.store_url)
    resources.callback(store.close)
    register(store, [*models, *streams])
    keyring = Keyring(store, options.tokens, options.tokens_file)
    if not trusting and not keyring and not config.sso:
        log.warning("the API needs a token, and none exists yet; run `daews token create`")
    board = ReviewedBoard(store, [*models, *streams], models)
    intake = Intake(store, board, options.max_journal_bytes)
    resources.callback(intake.close)
    grounder = Grounder(streams.values(), intake, board, store)
    supervisor = Supervisor(
        store, config.models, list(streams.values()), board, intake, keyring, options.retention
    )
    resources.callback(supervisor.stop)
    supervisor.start()
    pairing = Pairing(store, models, board, intake, options.max_journal_bytes)
    gate = Gate(keyring, trusting, SignOn(config.sso, os.environ) if config.sso else None)
    sidecar = Sidecar(models, store, board, intake, gate, pairing, streams, grounder)
    resources.callback(Errands(sidecar.desk, board, os.environ).stop)
    return sidecar
