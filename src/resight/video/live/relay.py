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
LONGEST_MESSAGE, RECEIVED_AT_ONCE = 1 << 20, 1 << 16
BLANK_LINE = re.compile(rb"\n\r?\n")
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
                self.error = self.error or StreamError(
                    f"the connection failed ({error.strerror or 'no answer'})"
                )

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
                    if (data := _receive(camera)) is None:
                        raise self.error or StreamError("it closed the connection")
                    replies += data
                    player.sendall(b"".join(map(self._checked, _take_messages(replies))))
                if player in ready:
                    if (data := _receive(player)) is None:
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

    def _checked(self, message: bytes) -> bytes:
        """One of the camera's messages. A reply is written anew, so that FFmpeg reads it as the relay did."""
        if message[0] == PACKET_MARK:
            self.error = None
            return message
        head, *rest = BLANK_LINE.split(message, maxsplit=1)
        first, *lines = head.replace(b"\r", b"").decode("latin-1").split("\n")
        if reply := re.match(r"RTSP/\d\.\d +([1-5]\d\d)\b", first):
            first = f"RTSP/1.0 {reply[1]} -"
            self._note_status(int(reply[1]), lines)
        elif not re.fullmatch(r"[A-Z_]+ \S+ RTSP/1\.0", first):
            return b""
        body = b"".join(rest)
        headers = [line for line in lines if re.match(r"(?i)(?!content-length:|location:)[a-z][\w-]*:", line)]
        return "\r\n".join([first, *headers, f"Content-Length: {len(body)}", "", ""]).encode("latin-1") + body

    def _note_status(self, status: int, headers: list[str]) -> None:
        if 300 <= status < 400:
            raise Refused("it redirects to another address, which is not followed. Give that address itself")
        self.error = None
        if status == 401:
            fields = (header.partition(":") for header in headers)
            challenges = [value.strip() for name, _, value in fields if name.lower() == "www-authenticate"]
            if self._login.note_challenges(challenges):
                return  # FFmpeg repeats the request.
        if status in (401, 403):
            self.error = Refused("it does not accept the user and password. Check them")
        elif status == 404:
            self.error = StreamError("it has no stream at this path")
        elif status >= 400:
            self.error = StreamError(f"it answers with the RTSP status {status}")


def _receive(end: socket.socket) -> bytes | None:
    """What has come, or None if the other side has closed. TLS may wake a reader with nothing for it."""
    end.setblocking(False)
    try:
        return end.recv(RECEIVED_AT_ONCE) or None
    except ssl.SSLWantReadError, BlockingIOError:
        return b""
    finally:
        end.settimeout(CONNECT_SECONDS)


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
    if not (blank_line := BLANK_LINE.search(received)):
        return len(received) + 1
    body = re.search(rb"(?im)^Content-Length: *(\d{1,9})", received[: blank_line.end()])
    return blank_line.end() + (int(body[1]) if body else 0)
