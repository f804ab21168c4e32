"""The HTTP server, and what shares its event loop."""

import asyncio
import logging
import os
import socket
import threading
import time
from typing import TYPE_CHECKING

import uvicorn

from daews.store.database import Store, StoreError
from daews.web.lifecycle.application import Application
from daews.web.lifecycle.hung_disk import HungDiskMiddleware
from daews.web.lifecycle.reloader import Reloader

if TYPE_CHECKING:
    import grpc

log = logging.getLogger(__name__)


class Server(uvicorn.Server):
    def __init__(
        self,
        settings: uvicorn.Config,
        app: HungDiskMiddleware,
        application: Application,
        reloader: Reloader,
        host: str,
        grpc_port: int | None,
    ) -> None:
        super().__init__(settings)
        self._app, self._application, self._reloader = app, application, reloader
        self._sidecar, self._host, self._grpc_port = application.sidecar, host, grpc_port
        self._grpc: grpc.aio.Server | None = None

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        if self._grpc_port is not None:
            from daews.web.otlp_grpc import listen  # only those who use gRPC pay for loading it

            self._grpc, port = await listen(lambda: self._application.sidecar, self._host, self._grpc_port)
            log.info("taking OTLP/gRPC at %s:%d", self._host, port)
        self._watching = asyncio.create_task(self._app.watch())
        self._pairing = asyncio.create_task(self._sidecar.pairing.run())
        self._grounding = asyncio.create_task(self._sidecar.grounding_queue.run())
        await super().startup(sockets)
        self._reloader.start(asyncio.get_running_loop())

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await asyncio.gather(self._drain(sockets), asyncio.to_thread(self._reloader.stop))
        self._pairing.cancel()
        await self._sidecar.grounding_queue.finish()
        self._grounding.cancel()
        await asyncio.wait([self._grounding])
        await self._sidecar.grounding_queue.losses.settle()

    async def _drain(self, sockets: list[socket.socket] | None) -> None:
        draining = [self._grpc.stop(self.config.timeout_graceful_shutdown)] if self._grpc else []
        await asyncio.gather(super().shutdown(sockets), *draining)
        self._watching.cancel()
        await self._sidecar.pairing.finish()
        threading.Thread(target=_exit_if_down, args=(self._sidecar.store,), daemon=True).start()


def _exit_if_down(store: Store) -> None:
    """The rest of a shutdown waits for threads that may never return. Like a kill, this loses no row."""
    try:
        while True:
            time.sleep(1)
            store.check()
    except StoreError as error:
        log.warning("stopping without waiting for the store: %s", error)
        os._exit(0)
