"""A scriptable SIP phone or carrier on loopback. Supports UDP, G.711, RFC 4733 and H.264."""

import queue
import re
import socket
import struct
import threading
import time
from contextlib import suppress
from hashlib import md5
from itertools import count
from secrets import token_hex

from tests.support.servers import wait_until

LOOPBACK_HOST = "127.0.0.1"
_DTMF_KEYS = "0123456789*#"
_H264_PAYLOAD = bytes([0x65]) + bytes(100)
_TONE_PAYLOAD = bytes([0x10] * 8 + [0x90] * 8) * 10


def compute_md5(*parts):
    return md5(":".join(parts).encode()).hexdigest()


def _open_udp_socket(host=LOOPBACK_HOST):
    udp_socket = socket.socket(type=socket.SOCK_DGRAM)
    udp_socket.bind((host, 0))
    return udp_socket


def _start_receiver(sock, handler):
    def run():
        with suppress(OSError):
            while (received := sock.recvfrom(65535))[0]:
                handler(*received)

    threading.Thread(target=run, daemon=True).start()


def _close_socket(sock):
    with sock, suppress(OSError):
        sock.shutdown(socket.SHUT_RDWR)


class SipMessage:
    def __init__(self, data):
        header_text, _, self.body = data.decode().partition("\r\n\r\n")
        start_line, *lines = header_text.split("\r\n")
        self.headers = {
            name.lower(): value.strip()
            for name, _, value in (line.partition(":") for line in lines)
        }
        first_token, self.uri, _ = start_line.split(" ", 2)
        self.status = int(self.uri) if first_token == "SIP/2.0" else None
        self.method = self["cseq"].split()[1]
        self.branch = re.search(r"branch=([^;]+)", self["via"])[1]

    def __getitem__(self, name):
        return self.headers.get(name, "")


class SipCall:
    """One SIP dialog.

    `status` is the final response code of the INVITE. `digits` and `audio_packet_count` record
    the RTP received.
    """

    def __init__(self, phone, id, local, remote, uri):
        self.phone, self.id, self.local, self.remote, self.uri = phone, id, local, remote, uri
        self.status = self.invite = self._rtp_address = self._rtp_socket = None
        self.ended, self.digits, self.audio_packet_count = False, "", 0
        self._cseq, self._rtp_sequence, self._dtmf_timestamps = count(1), count(1), set()
        self._video_socket = self._video_address = None
        self.video_packet_count, self._video_sequence = 0, count(1)
        self._remote_sdp, self._sdp_version = "", count(1)
        self._acknowledged = threading.Event()
        phone.calls[id] = self

    dialled = property(lambda self: re.match(r"sip:([^@]*)", self.invite.uri)[1])
    caller_number = property(lambda self: re.search(r"sip:([^@]*)", self.remote)[1])

    @property
    def caller_name(self):
        return re.sub(r"\\(.)", r"\1", re.match(r'(?:"(.*)" )?<', self.remote)[1] or "")

    def wait_for_final_status(self):
        """Return the final response code of the INVITE: 200 if the call was answered."""
        return wait_until(lambda: self.status, 40)

    def wait_until_ended(self):
        wait_until(lambda: self.ended)

    def answer(self):
        self.status = 200
        self.phone.send_response(self.invite, 200, self, body=self._build_sdp())
        assert self._acknowledged.wait(20) or self.ended
        return self

    def reject(self, status=486, **headers):
        self.status, self.ended = status, True
        self.phone.send_response(self.invite, status, self, **headers)

    def redirect(self, number):
        self.reject(302, Contact=f"<sip:{number}@{self.phone.server}>")

    def transfer(self, number, replacing=None):
        """Send a REFER and return its status. The transfer is attended if `replacing` is a call."""
        target = f"sip:{number}@{self.phone.server}"
        if other_call := replacing:
            to_tag, from_tag = (
                header.partition("tag=")[2] for header in (other_call.remote, other_call.local)
            )
            target += f"?Replaces={other_call.id}%3Bto-tag%3D{to_tag}%3Bfrom-tag%3D{from_tag}"
        return self.send_request("REFER", **{"Refer-To": f"<{target}>"}).status

    def hold(self):
        """Send a re-INVITE that puts the call on hold, and return its status."""
        return self.send_request("INVITE", self._build_sdp("sendonly")).status

    def hang_up(self):
        if not self.ended and self.status == 200:
            self.send_request("BYE")
        elif not self.ended:
            self.phone.send_datagram(self._cancel_request)
        self._terminate()

    def send_audio(self, seconds=0.2):
        for _ in range(int(seconds * 50)):
            self._send_rtp(0, _TONE_PAYLOAD)

    def send_video(self):
        sequence_number = next(self._video_sequence)
        header = struct.pack("!BBHII", 128, 128 | 99, sequence_number, sequence_number * 3000, 8)
        self._video_socket.sendto(header + _H264_PAYLOAD, self._video_address)

    def send_dtmf(self, keys):
        for key in keys:
            start_timestamp = next(self._rtp_sequence) * 160
            for step, end in ((1, 0), (2, 0), (3, 0), (4, 0), (5, 128), (5, 128), (5, 128)):
                event = struct.pack("!BBH", _DTMF_KEYS.index(key), end | 10, step * 160)
                self._send_rtp(101 | (128 if step == 1 else 0), event, start_timestamp)
            self.send_audio(0.1)

    def send_request(self, method, body="", **headers):
        """Send a request, with one authenticated retry after a 401. Return the final response."""
        for attempt in range(2):
            branch, sequence = f"z9hG4bK{token_hex(8)}", next(self._cseq)
            text = self._format_request(method, branch, sequence, body, headers)
            if method == "INVITE":
                self._cancel_request = self._format_request("CANCEL", branch, sequence)
            response = self.phone.run_transaction(text, branch, method)
            if method == "INVITE":
                self._send_ack(response, branch, sequence)
            if response.status != 401 or attempt or self.phone.password is None:
                break
            headers["Authorization"] = self.phone.build_authorization(response, method, self.uri)
        return response

    def _send_invite(self, **headers):
        with suppress(OSError, queue.Empty):
            status = self.send_request("INVITE", self._build_sdp(), **headers).status
            self.status = status
            if status != 200:
                self._terminate()

    def _send_ack(self, response, branch, sequence):
        previous_remote, self.remote = self.remote, response["to"]
        if response.status == 200:
            self._update_remote_target(response)
            branch += "a"
        self.phone.send_datagram(self._format_request("ACK", branch, sequence))
        if response.status != 200:
            self.remote = previous_remote

    def _format_request(self, method, branch, sequence, body="", headers=None):
        return self.phone.format_message(
            f"{method} {self.uri} SIP/2.0",
            {
                "Via": f"SIP/2.0/UDP {self.phone.contact_address};branch={branch}",
                "From": self.local,
                "To": self.remote,
                "Call-ID": self.id,
                "CSeq": f"{sequence} {method}",
                "Max-Forwards": 70,
                **(headers or {}),
            },
            body,
        )

    def _update_remote_target(self, message):
        if contact := re.search(r"<(.*?)>", message["contact"]):
            self.uri = contact[1]
        if port := re.search(r"m=audio (\d+)", message.body):
            self._rtp_address = (LOOPBACK_HOST, int(port[1]))
        if port := re.search(r"m=video (\d+)", message.body):
            self._video_address = (LOOPBACK_HOST, int(port[1]))
        self._remote_sdp = message.body or self._remote_sdp

    def _build_sdp(self, direction="sendrecv"):
        if not self._rtp_socket:
            self._rtp_socket = _open_udp_socket()
            _start_receiver(self._rtp_socket, self._handle_rtp)
        port = 9 if self.phone.behind_nat else self._rtp_socket.getsockname()[1]
        return (
            f"v=0\r\no=- 1 {next(self._sdp_version)} IN IP4 {LOOPBACK_HOST}\r\ns=-\r\n"
            f"c=IN IP4 {LOOPBACK_HOST}\r\nt=0 0\r\n"
            f"m=audio {port} RTP/AVP 0 101\r\na=rtpmap:0 PCMU/8000\r\n"
            "a=rtpmap:101 telephone-event/8000\r\na=fmtp:101 0-16\r\n"
            f"a={direction}\r\n{self._build_video_sdp()}"
        )

    def _build_video_sdp(self):
        """Offer video if the phone has it. In an answer, accept or decline what was offered."""
        if self._remote_sdp and "m=video" not in self._remote_sdp:
            return ""
        if not self.phone.has_video:
            return "m=video 0 RTP/AVP 99\r\n" if self._remote_sdp else ""
        if not self._video_socket:
            self._video_socket = _open_udp_socket()
            _start_receiver(self._video_socket, self._handle_video)
        port = self._video_socket.getsockname()[1]
        return f"m=video {port} RTP/AVP 99\r\na=rtpmap:99 H264/90000\r\n"

    def _handle_video(self, packet, _):
        self.video_packet_count += packet.endswith(_H264_PAYLOAD)

    def _send_rtp(self, payload_type, payload, timestamp=None):
        sequence_number = next(self._rtp_sequence)
        header = struct.pack(
            "!BBHII", 128, payload_type, sequence_number, timestamp or sequence_number * 160, 7
        )
        self._send_packet(header + payload)
        time.sleep(0.02)

    def _send_packet(self, packet):
        with suppress(OSError):
            self._rtp_socket.sendto(packet, self._rtp_address)

    def _handle_rtp(self, packet, _):
        if packet[1] & 127 == 0:
            self.audio_packet_count += 1
        elif packet[1] & 127 == 101 and packet[4:8] not in self._dtmf_timestamps:
            self._dtmf_timestamps.add(packet[4:8])
            self.digits += _DTMF_KEYS[packet[12]]

    def _terminate(self):
        self.ended = True
        self._acknowledged.set()
        for media_socket in filter(None, (self._rtp_socket, self._video_socket)):
            _close_socket(media_socket)


class SipPhone:
    """A SIP user agent. Without `password` it acts as a carrier: set a trunk's port to `port`.

    Incoming calls are queued for `wait_for_call`, or passed to `on_call` in a new thread if set.
    With `behind_nat`, the phone advertises ports on which it does not listen.
    """

    call_class = SipCall

    def __init__(
        self,
        port,
        username="carrier",
        password=None,
        behind_nat=False,
        host=LOOPBACK_HOST,
        has_video=False,
    ):
        self.has_video = has_video
        self.username, self.password, self.behind_nat = username, password, behind_nat
        self.server, self._server_address = f"{LOOPBACK_HOST}:{port}", (LOOPBACK_HOST, port)
        self._socket = _open_udp_socket(host)
        self.port = self._socket.getsockname()[1]
        self.contact_address = f"{host}:{9 if behind_nat else self.port}"
        self.calls, self.received_calls, self.registrations, self.on_call = {}, [], [], None
        self.ping_count, self.answers_pings = 0, True
        self._incoming_calls, self._response_queues, self._sent_responses = queue.Queue(), {}, {}
        _start_receiver(self._socket, self._handle_datagram)

    def register(self, expires=3600, **headers):
        dialog = self._create_dialog("", to=f"<sip:{self.username}@{LOOPBACK_HOST}>")
        return dialog.send_request("REGISTER", Expires=expires, **headers).status

    def dial(self, number):
        call = self._create_dialog(number)
        threading.Thread(target=call._send_invite, daemon=True).start()
        return call

    def send_text_message(self, number, body):
        headers = {"Content-Type": "text/plain"}
        return self._create_dialog(number).send_request("MESSAGE", body, **headers).status

    def _create_dialog(self, number, to=None):
        uri = f"sip:{number}@{self.server}" if number else f"sip:{self.server}"
        from_header = f"<sip:{self.username}@{LOOPBACK_HOST}>;tag={token_hex(4)}"
        return self.call_class(self, token_hex(8), from_header, to or f"<{uri}>", uri)

    def wait_for_call(self, timeout_seconds=20):
        """Return the next incoming call. Raise `queue.Empty` after `timeout_seconds`."""
        return self._incoming_calls.get(timeout=timeout_seconds)

    def close(self):
        for call in list(self.calls.values()):
            call._terminate()
        _close_socket(self._socket)

    def send_datagram(self, text):
        self._socket.sendto(text.encode(), self._server_address)

    def run_transaction(self, text, branch, method):
        responses = self._response_queues[branch, method] = queue.Queue()
        for _ in range(40):
            self.send_datagram(text)
            with suppress(queue.Empty):
                response = responses.get(timeout=0.5)
                while response.status < 200:
                    response = responses.get(timeout=200)
                return response
        raise TimeoutError(f"no response to {method} after 40 attempts")

    def build_authorization(self, challenge, method, uri):
        parameters = dict(re.findall(r'(\w+)="([^"]*)"', challenge["www-authenticate"]))
        credentials_hash = compute_md5(self.username, parameters["realm"], self.password)
        digest = compute_md5(
            credentials_hash, parameters["nonce"], "00000001", "c", "auth", compute_md5(method, uri)
        )
        return (
            f'Digest username="{self.username}", realm="{parameters["realm"]}", uri="{uri}", '
            f'nonce="{parameters["nonce"]}", response="{digest}", cnonce="c", nc=00000001, qop=auth'
        )

    def format_message(self, start_line, headers, body=""):
        headers = {"Contact": f"<sip:{self.username}@{self.contact_address}>"} | headers
        if body:
            headers.setdefault("Content-Type", "application/sdp")
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return (
            f"{start_line}\r\n{lines}User-Agent: Test\r\nContent-Length: {len(body)}\r\n\r\n{body}"
        )

    def send_response(self, request, status, call=None, body="", **headers):
        copied_headers = {
            name: request[name.lower()] for name in ("Via", "From", "To", "Call-ID", "CSeq")
        }
        copied_headers |= {"To": call.local} if call else {}
        text = self.format_message(f"SIP/2.0 {status} Test", copied_headers | headers, body)
        self._sent_responses[request.branch, request.method] = text
        with suppress(OSError):
            self.send_datagram(text)

    def _handle_datagram(self, data, _):
        message = SipMessage(data)
        key, call = (message.branch, message.method), self.calls.get(message["call-id"])
        if message.method == "OPTIONS":
            self.ping_count += 1
            if self.answers_pings:
                self.send_response(message, 200)
        elif message.status:
            self._response_queues.get(key, queue.Queue()).put(message)
        elif key in self._sent_responses:
            self.send_datagram(self._sent_responses[key])
        elif message.method == "ACK":
            if call:
                call._acknowledged.set()
        elif message.method == "INVITE" and "tag=" not in message["to"]:
            self._handle_invite(message)
        elif message.method in ("INVITE", "UPDATE") and not call.ended:
            call._update_remote_target(message)
            self.send_response(message, 200, body=call._build_sdp() if message.body else "")
        else:
            self.send_response(message, 200)
            if message.method == "REGISTER":
                self.registrations.append(message)
            if message.method == "CANCEL" and call and not call.status:
                call.reject(487)
            if message.method == "BYE" and call:
                call._terminate()

    def _handle_invite(self, invite):
        local = f"{invite['to']};tag={token_hex(4)}"
        call = self.call_class(self, invite["call-id"], local, invite["from"], None)
        call.invite = invite
        call._update_remote_target(invite)
        self.send_response(invite, 180, call)
        self.received_calls.append(call)
        if self.on_call:
            threading.Thread(target=self.on_call, args=[call], daemon=True).start()
        else:
            self._incoming_calls.put(call)
