"""Starts the sidecar, and stops it cleanly."""

import gc
import ipaddress
import logging
import os
import signal
import socket
import sys
import threading
from contextlib import ExitStack, closing

import uvicorn

from daews.errors import InputError
from daews.isolation import FitCancelledError, cancelled_when, running_with
from daews.runtime.fit_process import FitProcess
from daews.runtime.loaded_config import LoadedConfig
from daews.runtime.log_format import log_to_stderr
from daews.store.database import StoreError
from daews.telemetry.settings import wanted_signals
from daews.web.lifecycle.application import Application
from daews.web.lifecycle.config_files import ConfigFiles
from daews.web.lifecycle.http_server import HttpServer
from daews.web.lifecycle.hung_disk import HungDiskMiddleware
from daews.web.lifecycle.options import ServeOptions
from daews.web.lifecycle.reloader import Reloader

_DRAIN_SECONDS = 15

log = logging.getLogger(__name__)


def run(options: ServeOptions) -> None:
    """Serves until SIGTERM or SIGINT. Raises InputError if the sidecar cannot start."""
    with closing(FitProcess(options.max_memory_bytes)) as fit_process, running_with(fit_process.run):
        _serve(options, fit_process)


def _serve(options: ServeOptions, fit_process: FitProcess) -> None:
    sighup = threading.Event()
    signal.signal(signal.SIGHUP, lambda *_: sighup.set())
    config_files = ConfigFiles(options.config)
    loaded_config = LoadedConfig.of(config_files.load(), options.config)
    log_to_stderr()
    for number in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises the signal again once it has drained
        signal.signal(number, lambda *_: sys.exit(0))
    # A scrape gives up the interpreter several times, and by default waits 5 ms each time to get it back.
    sys.setswitchinterval(0.0005)
    with ExitStack() as resources:
        listener = resources.enter_context(_bind(options.host, options.port))
        address, port = listener.getsockname()[:2]
        trust_loopback = ipaddress.ip_address(address).is_loopback and not options.require_token
        telemetry = None
        if signals := wanted_signals(os.environ):
            from daews.telemetry.sdk import (
                TelemetryExporter,  # the SDK is not even loaded without an endpoint
            )

            telemetry = TelemetryExporter(signals)
            resources.callback(telemetry.stop)
        application = None
        while not application:
            try:
                with ExitStack() as attempt, cancelled_when(config_files.has_newer_config):
                    tracing = "traces" in signals
                    application = Application(
                        loaded_config,
                        options,
                        attempt,
                        fit_process,
                        trust_loopback=trust_loopback,
                        tracing=tracing,
                    )
                    resources.enter_context(attempt.pop_all())
            except FitCancelledError:
                log.info("the config has changed during a fit; starting with the new one")
                config_files.wait_for_change(sighup)
                loaded_config = LoadedConfig.of(config_files.load(), options.config)
            except StoreError as error:
                raise InputError(f"the store failed during start-up: {error}") from None
        reloader = Reloader(application, options, config_files, sighup)
        if telemetry:
            telemetry.start_gauges(application.services.metrics_cache.samples)
        app = HungDiskMiddleware(application, application.services.store)
        settings = uvicorn.Config(
            app,
            interface="asgi3",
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
        host = f"[{address}]" if ":" in address else address
        log.info("serving http://%s:%d from the store %s", host, port, application.services.store.name)
        HttpServer(settings, app, application, reloader, host, options.grpc_port).run([listener])


def _bind(host: str, port: int) -> socket.socket:
    """Binds the port. This comes first, so that a taken port is reported before any fit."""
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
