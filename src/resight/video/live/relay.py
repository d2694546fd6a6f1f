"""Stand between FFmpeg and a camera, so that only the user's address is opened.

FFmpeg's RTSP client follows redirects to any host, takes the password along, and has no option against that.
So it is given a loopback address that serves it once. The relay holds the one connection to the camera, logs
in, and lets no redirect through. FFmpeg never learns the password.
"""

import re
import secrets
import selectors
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import ExitStack

from resight.formats.addresses import Address
from resight.video.live.login import Login

CONNECT_SECONDS, POLL_SECONDS = 5.0, 0.2
LONGEST_MESSAGE = 1 << 20
# Video travels between the text messages, in packets of this byte, a channel, and two bytes of length.
PACKET_MARK, PACKET_HEADER_BYTES = ord("$"), 4


class StreamError(Exception):
    """A failure that may pass by itself. The message says what happened, and holds nothing secret."""


class Refused(StreamError):
    """A failure that lasts until someone changes the address, the password or the camera."""


class Relay:
    """One connection to a camera, served in a thread of its own.

    Attributes:
        url: For FFmpeg to open.
        error: Why the camera cannot be read, where the relay knows.
    """

    def __init__(self, address: Address):
        self._address, self._login = address, Login(address.user, address.password)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"rtsp://127.0.0.1:{self._listener.getsockname()[1]}/{secrets.token_hex(16)}"
        self.error: StreamError | None = None
        self._closed, self._knows_player = threading.Event(), False
        threading.Thread(target=self._serve, name="relay", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _serve(self) -> None:
        with ExitStack() as sockets:
            try:
                with self._listener:
                    self._listener.settimeout(CONNECT_SECONDS)
                    player = sockets.enter_context(self._listener.accept()[0])
                player.settimeout(CONNECT_SECONDS)
                self._pass_on(player, sockets.enter_context(self._connect()))
            except StreamError as error:
                self.error = error
            except OSError as error:
                self.error = StreamError(f"the connection failed ({error.strerror or 'no answer'})")

    def _connect(self) -> socket.socket:
        address = self._address
        if not address.origin.startswith("rtsps"):
            return socket.create_connection((address.host, address.port), CONNECT_SECONDS)
        context = ssl.create_default_context(cafile=address.certificate)
        if address.certificate:
            # A camera's own certificate seldom names the host by which it is reached, or meets strict rules.
            context.check_hostname, context.verify_flags = False, ssl.VERIFY_X509_PARTIAL_CHAIN
        try:
            with socket.create_connection((address.host, address.port), CONNECT_SECONDS) as plain:
                return context.wrap_socket(plain, server_hostname=address.host)
        except ssl.SSLCertVerificationError as error:
            raise Refused(
                f"its certificate is not trusted ({error.verify_message}). "
                "Save the certificate, and name it as `certificate` in a cameras file"
            ) from None

    def _pass_on(self, player: socket.socket, camera: socket.socket) -> None:
        """Until FFmpeg hangs up, the camera fails, or the relay is closed."""
        requests, replies = bytearray(), bytearray()
        with selectors.DefaultSelector() as selector:
            for end in (player, camera):
                selector.register(end, selectors.EVENT_READ)
            while not self._closed.is_set():
                ready = [key.fileobj for key, _ in selector.select(POLL_SECONDS)]
                if camera in ready:
                    if not (data := camera.recv(LONGEST_MESSAGE)):
                        raise StreamError("it closed the connection")
                    replies += data
                    player.sendall(b"".join(map(self._checked, _take_messages(replies))))
                if player in ready:
                    if not (data := player.recv(LONGEST_MESSAGE)):
                        return
                    requests += data
                    camera.sendall(b"".join(map(self._addressed, _take_messages(requests))))

    def _addressed(self, request: bytes) -> bytes:
        """One of FFmpeg's messages as the camera must get it: with its real address, and the login."""
        if not (line := re.match(r"([A-Z_]+) (.*) RTSP/1\.0\r\n", text := request.decode("latin-1"))):
            return request
        method, uri = line.groups()
        self._knows_player |= uri == self.url
        if not self._knows_player:
            raise StreamError("another program connected in FFmpeg's place")
        uri = uri.replace(self.url, self._address.origin + self._address.target)
        authorization = self._login.authorization(method, uri)
        header = f"Authorization: {authorization}\r\n" if authorization else ""
        return f"{method} {uri} RTSP/1.0\r\n{header}{text[line.end() :]}".encode("latin-1")

    def _checked(self, reply: bytes) -> bytes:
        """One of the camera's messages. A refusal is noted, and a redirect ends the connection."""
        if reply[0] == PACKET_MARK:
            return reply
        text = reply.decode("latin-1")
        line = re.match(r"\s*RTSP/\d\.\d +(\d{3})\b", text)
        status = int(line[1]) if line else 0
        if 300 <= status < 400:
            raise Refused("it redirects to another address, which is not followed. Give that address itself")
        if status in (401, 403):
            # FFmpeg repeats the request once after a challenge.
            self._login.note_challenges(re.findall(r"(?im)^WWW-Authenticate: *([^\r\n]*)", text))
            self.error = Refused("it does not accept the user and password. Check them")
        elif status == 404:
            self.error = StreamError("it has no stream at this path")
        elif status >= 400:
            self.error = StreamError(f"it answers with the RTSP status {status}")
        elif status:
            self.error = None
        # However FFmpeg splits the messages, it finds no header that names a place to go.
        return re.sub(rb"(?i)location:", b"X-Unused:", reply)


def _take_messages(received: bytearray) -> Iterator[bytes]:
    """Remove each whole packet or text message from the front of what was received."""
    while (size := _first_size(received)) <= len(received):
        yield bytes(received[:size])
        del received[:size]
    if len(received) > LONGEST_MESSAGE:
        raise StreamError("it does not speak RTSP")


def _first_size(received: bytearray) -> int:
    """The length of the first message. It is more than has come if the message is not whole yet."""
    if not received:
        return 1
    if received[0] == PACKET_MARK:
        return PACKET_HEADER_BYTES + int.from_bytes(received[2:PACKET_HEADER_BYTES])
    if received[0] in b"\r\n":
        return 1
    if not (blank_line := re.search(rb"\n\r?\n", received)):
        return len(received) + 1
    body = re.search(rb"(?im)^Content-Length: *(\d{1,9})", received[: blank_line.end()])
    return blank_line.end() + (int(body[1]) if body else 0)
