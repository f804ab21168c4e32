"""The HTTP server, and the gRPC server and background tasks that share its event loop."""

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


class HttpServer(uvicorn.Server):
    """Starts and stops the sidecar's other asynchronous work together with uvicorn."""

    def __init__(
        self,
        settings: uvicorn.Config,
        hung_disk: HungDiskMiddleware,
        application: Application,
        reloader: Reloader,
        host: str,
        grpc_port: int | None,
    ) -> None:
        super().__init__(settings)
        self._hung_disk = hung_disk
        self._application = application
        self._reloader = reloader
        self._services = application.services  # only for the parts that a reload keeps
        self._host = host
        self._grpc_port = grpc_port
        self._grpc: grpc.aio.Server | None = None

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        if self._grpc_port is not None:
            from daews.web.api.otlp_grpc import listen  # only those who use gRPC pay for loading it

            self._grpc, port = await listen(lambda: self._application.services, self._host, self._grpc_port)
            log.info("taking OTLP/gRPC at %s:%d", self._host, port)
        self._hung_disk_task = asyncio.create_task(self._hung_disk.run())
        self._pairing_task = asyncio.create_task(self._services.pairing.run())
        self._grounding_task = asyncio.create_task(self._services.grounding_queue.run())
        await super().startup(sockets)
        self._application.start_reading(asyncio.get_running_loop())
        self._reloader.start(asyncio.get_running_loop())

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await asyncio.gather(self._drain(sockets), asyncio.to_thread(self._reloader.stop))
        await asyncio.to_thread(self._application.kafka_readers.stop)
        self._pairing_task.cancel()
        await self._services.grounding_queue.finish()
        self._grounding_task.cancel()
        await asyncio.wait([self._grounding_task])
        await self._services.grounding_queue.losses.settle()

    async def _drain(self, sockets: list[socket.socket] | None) -> None:
        draining = [self._grpc.stop(self.config.timeout_graceful_shutdown)] if self._grpc else []
        await asyncio.gather(super().shutdown(sockets), *draining)
        self._hung_disk_task.cancel()
        await self._services.pairing.finish()
        threading.Thread(target=_exit_if_store_is_down, args=(self._services.store,), daemon=True).start()


def _exit_if_store_is_down(store: Store) -> None:
    """Ends the process if the store fails during a shutdown, whose threads might then never return.

    Like a kill, this loses no acknowledged row.
    """
    try:
        while True:
            time.sleep(1)
            store.check()
    except StoreError as error:
        log.warning("stopping without waiting for the store: %s", error)
        os._exit(0)
