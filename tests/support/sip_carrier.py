"""A carrier on loopback with a registrar, over UDP, TCP, or TLS with SRTP."""

import hmac
import re
import socket
import ssl
import threading
from base64 import b64decode, b64encode
from contextlib import suppress
from secrets import token_bytes
from select import select

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from tests.support.sip_phone import LOOPBACK_HOST, SipCall, SipMessage, SipPhone, compute_md5

_SRTP_SUITE = "AES_CM_128_HMAC_SHA1_80"
_SRTP_TAG_BYTES = 10


def find_free_port():
    with socket.create_server((LOOPBACK_HOST, 0)) as probe:
        return probe.getsockname()[1]


class SrtpContext:
    """One direction of an RFC 3711 stream, whose sequence numbers are assumed not to wrap."""

    def __init__(self, master):
        self._key, self._auth_key, self._salt = (
            self._apply_keystream(master[:16], master[16:], label << 48, bytes(length))
            for label, length in enumerate((16, 20, 14))
        )

    def protect_packet(self, packet):
        encrypted = self._transform_payload(packet)
        return encrypted + self._compute_tag(encrypted)

    def unprotect_packet(self, packet):
        """Return the RTP packet, or None if `packet` is not authentic."""
        encrypted, tag = packet[:-_SRTP_TAG_BYTES], packet[-_SRTP_TAG_BYTES:]
        return self._transform_payload(encrypted) if tag == self._compute_tag(encrypted) else None

    def _transform_payload(self, packet):
        nonce = int.from_bytes(packet[8:12]) << 48 | int.from_bytes(packet[2:4])
        return packet[:12] + self._apply_keystream(self._key, self._salt, nonce, packet[12:])

    def _compute_tag(self, packet):
        return hmac.digest(self._auth_key, packet + bytes(4), "sha1")[:_SRTP_TAG_BYTES]

    @staticmethod
    def _apply_keystream(key, salt, nonce, data):
        counter = ((int.from_bytes(salt) ^ nonce) << 16).to_bytes(16)
        return Cipher(algorithms.AES(key), modes.CTR(counter)).encryptor().update(data)


class SrtpCall(SipCall):
    """A call that sends SRTP, and counts only the audio packets that are authentic."""

    def __init__(self, *arguments):
        self._master, self._inbound_context = token_bytes(30), None
        super().__init__(*arguments)

    def _build_sdp(self, *arguments, **options):
        sdp = super()._build_sdp(*arguments, **options).replace("RTP/AVP", "RTP/SAVP")
        return f"{sdp}a=crypto:1 {_SRTP_SUITE} inline:{b64encode(self._master).decode()}\r\n"

    def _update_remote_target(self, message):
        super()._update_remote_target(message)
        if key := re.search(rf"{_SRTP_SUITE} inline:(\S+)", message.body):
            self._inbound_context = SrtpContext(b64decode(key[1]))

    def _send_packet(self, packet):
        super()._send_packet(SrtpContext(self._master).protect_packet(packet))

    def _handle_rtp(self, packet, address):
        if self._inbound_context and (packet := self._inbound_context.unprotect_packet(packet)):
            super()._handle_rtp(packet, address)


class SipCarrier(SipPhone):
    """A UDP carrier at `host`. If `account` is (username, password), it challenges REGISTER.

    `registrations` holds the requests that it accepted, and `rejected_registrations` those with
    wrong credentials.
    """

    protocol = "UDP"

    def __init__(self, port, account=None, host=LOOPBACK_HOST):
        self.account, self.rejected_registrations = account, []
        super().__init__(port, "0215550123", host=host)

    def send_invite(self, request_user, to_user=None, uri_parameters="", **headers):
        """Dial `request_user`. To has `to_user` if it is given."""
        call = self._create_dialog(request_user, to_user and f"<sip:{to_user}@{self.server}>")
        call.uri += uri_parameters
        threading.Thread(target=call._send_invite, kwargs=headers, daemon=True).start()
        return call

    def _handle_datagram(self, data, address):
        data = re.sub(rb"(Via: .*\n)(?:Via: .*\n)+", rb"\1", data)  # Keeps only the top Via.
        message = SipMessage(data)
        if message.method != "REGISTER":
            super()._handle_datagram(data, address)
        elif self.account and not message["authorization"]:
            self.send_response(message, 401, **{"WWW-Authenticate": 'Digest realm="r", nonce="n"'})
        elif self.account and not self.is_authorized(message):
            self.send_response(message, 403)
            self.rejected_registrations.append(message)
        else:
            self.send_response(message, 200, Contact=message["contact"], Expires=message["expires"])
            self.registrations.append(message)

    def is_authorized(self, request):
        username, password = self.account
        header = request["authorization"] or request["proxy-authorization"]
        digest = compute_md5(
            compute_md5(username, "r", password), "n", compute_md5(request.method, request.uri)
        )
        return f'response="{digest}"' in header


class StreamCarrier(SipCarrier):
    """A carrier over TCP, or over TLS if `certificate_path` has its key and certificate.

    It sends on the latest connection. `closed_connection_count` includes failed handshakes.
    """

    def __init__(self, port, certificate_path=None, account=None):
        super().__init__(port, account)
        self.protocol = "TLS" if certificate_path else "TCP"
        self.closed_connection_count = 0
        self._tls_context = self._connection = None
        # An SSL socket does not allow one thread to read while another writes.
        self._lock = threading.Lock()
        if certificate_path:
            self.call_class = SrtpCall
            self._tls_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._tls_context.load_cert_chain(certificate_path)
        self._listener = socket.create_server((LOOPBACK_HOST, 0))
        self.port = self._listener.getsockname()[1]
        self.contact_address = f"{LOOPBACK_HOST}:{self.port};transport={self.protocol}"
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def connect_to_pbx(self):
        """Open a TCP connection from an ephemeral port, as a carrier does to deliver a call."""
        self._connection = socket.create_connection(self._server_address)
        threading.Thread(target=self._read_messages, args=[self._connection], daemon=True).start()

    def send_datagram(self, text):
        via = f"SIP/2.0/{self.protocol} {LOOPBACK_HOST}:{self.port}"
        with self._lock:
            self._connection.settimeout(None)
            self._connection.sendall(
                text.replace(f"SIP/2.0/UDP {self.contact_address}", via).encode()
            )

    def close(self):
        super().close()
        for sock in filter(None, (self._listener, self._connection)):
            with suppress(OSError):
                socket.socket.shutdown(sock, socket.SHUT_RDWR)
        self._listener.close()

    def _accept_connections(self):
        with suppress(OSError):
            while connection := self._listener.accept()[0]:
                threading.Thread(target=self._serve_client, args=[connection], daemon=True).start()

    def _serve_client(self, connection):
        with suppress(OSError):
            if self._tls_context:
                connection = self._tls_context.wrap_socket(connection, server_side=True)
            self._connection = connection
            self._read_messages(connection)
        self.closed_connection_count += 1

    def _read_messages(self, connection):
        buffer = b""
        with connection, suppress(OSError):
            while data := self._receive_bytes(connection):
                buffer += data
                while match := re.search(rb"(?s)Content-Length: *(\d+).*?\r\n\r\n", buffer):
                    if len(buffer) < (end := match.end() + int(match[1])):
                        break
                    self._handle_datagram(buffer[:end].lstrip(), None)
                    buffer = buffer[end:]

    def _receive_bytes(self, connection):
        while select([connection], [], []):
            with self._lock, suppress(ssl.SSLWantReadError):
                connection.setblocking(False)
                return connection.recv(65535)
        return b""
