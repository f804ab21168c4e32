"""librdkafka's test cluster on loopback. It speaks Kafka's protocol, and is no Apache Kafka broker.

It keeps 5 MiB of each partition, and shows aborted messages. It has neither TLS nor SASL, so `secured` adds
them in front of it.
"""

import ctypes
import json
import socket
import socketserver
import ssl
import struct
import subprocess
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from select import select

import confluent_kafka
from confluent_kafka import Consumer, Producer, TopicPartition

from daews.stack.programs import find_program

_API_VERSIONS, _SASL_HANDSHAKE, _SASL_AUTHENTICATE = 18, 17, 36
_SASL_AUTHENTICATION_FAILED = 58


def _librdkafka() -> ctypes.CDLL:
    """The Python client has no binding of the test cluster, but its extension links the library."""
    library = ctypes.CDLL(confluent_kafka.cimpl.__file__)
    library.rd_kafka_conf_new.restype = library.rd_kafka_new.restype = ctypes.c_void_p
    library.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
    library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
    return library


class Cluster:
    """A topic's partitions are spread over the brokers, which are numbered from 1."""

    def __init__(self, brokers: int = 1) -> None:
        self._library = _librdkafka()
        settings, no_error_text = (
            ctypes.c_void_p(self._library.rd_kafka_conf_new()),
            (None, ctypes.c_size_t(0)),
        )
        self._library.rd_kafka_conf_set(settings, b"log_level", b"0", *no_error_text)
        self._client = ctypes.c_void_p(self._library.rd_kafka_new(0, settings, *no_error_text))
        self._cluster = ctypes.c_void_p(self._library.rd_kafka_mock_cluster_new(self._client, brokers))
        self.address = self._call("cluster_bootstraps").decode()
        self._call("set_controller_id", 1)
        self._call("group_initial_rebalance_delay_ms", 0)
        self._producer = self.producer()

    def _call(self, name: str, *arguments: object):
        encoded = (each.encode() if isinstance(each, str) else each for each in arguments)
        return getattr(self._library, f"rd_kafka_mock_{name}")(self._cluster, *encoded)

    def close(self) -> None:
        self._producer.close()
        self._call("cluster_destroy")
        self._library.rd_kafka_destroy(self._client)

    def producer(self, **settings: object) -> Producer:
        return Producer({"bootstrap.servers": self.address, "log_level": 0, **settings})

    def create_topic(self, topic: str, partitions: int = 1) -> None:
        assert self._call("topic_create", topic, partitions, 1) == 0
        for partition in range(partitions):
            self.move(topic, partition, broker=1)

    def delete_topic(self, topic: str) -> None:
        assert self._call("topic_delete", topic) == 0
        self._producer = self.producer()  # The old one remembers the topic's partitions.

    def delete_before(self, topic: str, partition: int, offset: int) -> None:
        """Does what retention does."""
        assert self._call("partition_delete_records", topic, partition, ctypes.c_int64(offset)) == 0

    def move(self, topic: str, partition: int, broker: int) -> None:
        assert self._call("partition_set_leader", topic, partition, broker) == 0

    def coordinate(self, group: str, broker: int) -> None:
        assert self._call("coordinator_set", "group", group, broker) == 0

    def delay_answers(self, milliseconds: int) -> None:
        assert self._call("broker_set_rtt", -1, milliseconds) == 0

    @contextmanager
    def down(self, broker: int = -1) -> Iterator[None]:
        """Stops one broker, or all."""
        self._call("broker_set_down", broker)
        try:
            yield
        finally:
            self._call("broker_set_up", broker)

    def send(self, topic: str, values: Iterable[object], partition: int = 0, **options: int) -> None:
        """Sends bytes and None as they are, and anything else as JSON."""
        for value in values:
            encoded = value if isinstance(value, bytes | None) else json.dumps(value)
            self._producer.produce(topic, encoded, partition=partition, **options)
        assert self._producer.flush(60) == 0

    def committed(self, group: str, topic: str, partitions: int) -> list[int]:
        """The group's offsets, as other tools see them."""
        with closing(
            Consumer({"bootstrap.servers": self.address, "group.id": group, "log_level": 0})
        ) as tool:
            found = tool.committed([TopicPartition(topic, number) for number in range(partitions)], 30)
        return [each.offset for each in found]

    @contextmanager
    def secured(self, folder: Path, credentials: bytes) -> Iterator[str]:
        """Puts the only broker behind mutual TLS and SASL/PLAIN, and gives the new address.

        `folder` has the files of `make_certificate`. `credentials` is `user:password`.
        """
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder / "client.crt")
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_cert_chain(folder / "broker.crt", folder / "broker.key")
        host, port = self.address.split(":")

        def serve(connection: socket.socket, *_: object) -> None:
            with (
                suppress(OSError, struct.error),
                context.wrap_socket(connection, server_side=True) as client,
                socket.create_connection((host, int(port))) as broker,
            ):
                if _authenticate(client, broker, credentials):
                    _relay(client, broker)

        self._call("set_apiversion", *map(ctypes.c_int16, (_API_VERSIONS, 0, 2)))
        with socketserver.ThreadingTCPServer(("127.0.0.1", 0), serve) as server:
            server.daemon_threads = True
            threading.Thread(target=server.serve_forever, daemon=True).start()
            self._call("broker_set_host_port", 1, *server.server_address)
            try:
                yield f"127.0.0.1:{server.server_address[1]}"
            finally:
                self._call("broker_set_host_port", 1, host, int(port))
                server.shutdown()


def make_certificate(folder: Path, name: str) -> None:
    """Writes NAME.crt, which is signed by itself and is for 127.0.0.1, and NAME.key."""
    request = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name}"
    files = f"-addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.crt"
    command = [find_program("openssl"), *request.split(), *files.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def _authenticate(client: ssl.SSLSocket, broker: socket.socket, credentials: bytes) -> bool:
    """Answers as a broker does until the client has signed in, with version 0 of SaslAuthenticate."""
    while True:
        request = _receive(client)
        key, _, correlation, name_length = struct.unpack_from(">hh4sh", request)
        if key == _API_VERSIONS:
            _send(broker, request)
            answer = _receive(broker)
            error, count = struct.unpack_from(">hi", answer, 4)
            if not error:
                added = struct.pack(">6h", _SASL_HANDSHAKE, 0, 1, _SASL_AUTHENTICATE, 0, 0)
                answer = correlation + struct.pack(">hi", 0, count + 2) + added + answer[10:]
            _send(client, answer)
        elif key == _SASL_HANDSHAKE:
            _send(client, correlation + struct.pack(">hih5s", 0, 1, 5, b"PLAIN"))
        elif key == _SASL_AUTHENTICATE:
            is_right = request[14 + name_length :].split(b"\0")[1:] == credentials.split(b":")
            error = 0 if is_right else _SASL_AUTHENTICATION_FAILED
            _send(client, correlation + struct.pack(">hhi", error, -1, 0))
            return is_right
        else:
            return False


def _relay(client: ssl.SSLSocket, broker: socket.socket) -> None:
    while True:
        for ready in [client] if client.pending() else select([client, broker], [], [])[0]:
            _send(broker if ready is client else client, _receive(ready))


def _receive(connection: socket.socket) -> bytes:
    def exactly(count: int) -> bytes:
        data = b""
        while len(data) < count:
            if not (more := connection.recv(count - len(data))):
                raise ConnectionResetError
            data += more
        return data

    return exactly(int.from_bytes(exactly(4)))


def _send(connection: socket.socket, frame: bytes) -> None:
    connection.sendall(len(frame).to_bytes(4) + frame)
