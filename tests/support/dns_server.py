"""An authoritative DNS server on loopback, with A and SRV records only."""

import socket
import struct
import threading
from contextlib import suppress

from tests.support.sip_phone import LOOPBACK_HOST

_TYPE_A, _TYPE_SRV = 1, 33


def _encode_name(name):
    return b"".join(bytes([len(label)]) + label.encode() for label in [*name.split("."), ""])


class DnsServer:
    """Answers from the records that were added, and with no data for any other query."""

    def __init__(self):
        self._records = {}
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind((LOOPBACK_HOST, 0))
        self.port = self._socket.getsockname()[1]
        threading.Thread(target=self._serve_queries, daemon=True).start()

    def add_service(self, service, target, port):
        """Publish `target`, on loopback, and `port` as the SRV record of `service`."""
        service_data = struct.pack("!HHH", 10, 0, port) + _encode_name(target)
        self._records[_encode_name(service), _TYPE_SRV] = service_data
        self._records[_encode_name(target), _TYPE_A] = socket.inet_aton(LOOPBACK_HOST)

    def close(self):
        with self._socket, suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def _serve_queries(self):
        with suppress(OSError):
            while (received := self._socket.recvfrom(4096))[0]:
                self._socket.sendto(self._build_response(received[0]), received[1])

    def _build_response(self, query):
        name_end = query.index(0, 12) + 1
        record_type = int.from_bytes(query[name_end : name_end + 2])
        data = self._records.get((query[12:name_end].lower(), record_type), b"")
        header = query[:2] + struct.pack("!5H", 0x8580, 1, bool(data), 0, 0)
        answer = struct.pack("!HHHIH", 0xC00C, record_type, 1, 60, len(data)) + data
        return header + query[12 : name_end + 4] + (answer if data else b"")
