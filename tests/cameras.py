"""A small RTSP camera on loopback that films drawn figures, and a way to run a live `add` beside a test."""

import base64
import hashlib
import re
import socket
import socketserver
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import av
from scenes import scene

from resight import ResightError

RATE = 10
DESCRIPTION = "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=x\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\n" + (
    "m=video {port} RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=fmtp:96 packetization-mode=1\r\n"
    "a=control:{control}\r\n"
)


class Camera(socketserver.ThreadingTCPServer):
    """Set `places` to put figures in view, `size` to change the resolution, and `is_stalled` to send nothing.

    Args:
        login: The user and password that it asks for, by `scheme`.
        redirect: A method, and the address to which it redirects that request.
        elsewhere: A port on loopback that its description names for the video.
    """

    daemon_threads = allow_reuse_address = True

    def __init__(self, login=None, scheme="Digest", redirect=("", ""), elsewhere=0, port=0, tls=None):
        super().__init__(("127.0.0.1", port), _Session)
        self.login, self.scheme, self.redirect, self.elsewhere = login, scheme, redirect, elsewhere
        self.places, self.size, self.is_stalled, self.is_closed = {}, (320, 240), False, False
        self.port, self.requests = self.server_address[1], []
        self.url = f"rtsp://127.0.0.1:{self.port}/live"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.is_closed = True
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients hang up at any moment."""


class _Session(socketserver.StreamRequestHandler):
    def handle(self):
        camera = self.server
        while request := b"".join(iter(lambda: self.rfile.readline().strip(b"\r\n") + b"\n", b"\n")).decode():
            camera.requests.append(request)
            method, uri, _ = request.split(maxsplit=2)
            status, headers, body = self._answer(method, uri, request)
            sequence = re.search(r"CSeq: (\d+)", request)[1]
            head = f"RTSP/1.0 {status}\r\nCSeq: {sequence}\r\n{headers}Content-Length: {len(body)}\r\n\r\n"
            self.wfile.write((head + body).encode())
            if method == "PLAY" and status == "200 OK":
                return self._film()
        return None

    def _answer(self, method, uri, request):
        camera = self.server
        if camera.login and not self._is_logged_in(method, uri, request):
            challenge = f'WWW-Authenticate: {camera.scheme} realm="r", nonce="n", qop="auth"\r\n'
            return "401 Unauthorized", challenge, ""
        if method == camera.redirect[0]:
            return "302 Moved", f"Location: {camera.redirect[1]}\r\n", ""
        if method == "DESCRIBE":
            control = f"rtsp://127.0.0.1:{camera.elsewhere}/video" if camera.elsewhere else "video"
            body = DESCRIPTION.format(port=camera.elsewhere, control=control)
            return "200 OK", f"Content-Base: {uri}/\r\nContent-Type: application/sdp\r\n", body
        transport = "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n" if method == "SETUP" else ""
        return "200 OK", transport + ("" if method == "OPTIONS" else "Session: 1\r\n"), ""

    def _is_logged_in(self, method, uri, request):
        user, password = self.server.login
        if self.server.scheme == "Basic":
            return f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}\n" in request
        given = dict(re.findall(r'(\w+)="?([^",\n]*)', request.partition("Digest ")[2]))

        def md5(*parts):
            return hashlib.md5(":".join(parts).encode()).hexdigest()

        counted = (given.get("nc", ""), given.get("cnonce", ""), "auth")
        return given.get("response") == md5(md5(user, "r", password), "n", *counted, md5(method, uri))

    def _film(self):
        camera, encoder, sent, began = self.server, None, 0, time.monotonic()
        while not camera.is_closed:
            time.sleep(1 / RATE)
            if camera.is_stalled:
                continue
            image = scene(dict(camera.places), camera.size)
            if encoder is None or (encoder.width, encoder.height) != image.size:
                encoder = _encoder(image.size)
            ticks = round((time.monotonic() - began) * 90_000)
            for packet in encoder.encode(av.VideoFrame.from_image(image)):
                units = [unit.rstrip(b"\0") for unit in bytes(packet).split(b"\0\0\1")[1:]]
                for number, unit in enumerate(units, start=1):
                    sent += 1
                    rtp = (
                        struct.pack(">BBHII", 0x80, 96 + 128 * (number == len(units)), sent, ticks, 1) + unit
                    )
                    self.wfile.write(struct.pack(">cBH", b"$", 0, len(rtp)) + rtp)


def _encoder(size):
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height = size
    encoder.pix_fmt, encoder.framerate, encoder.thread_count = "yuv420p", RATE, 1
    settings = "keyint=5:slice-max-size=1200:qp=18"
    encoder.options = {"preset": "ultrafast", "tune": "zerolatency", "x264-params": settings}
    return encoder


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition, seconds=120):
    """Wait for a function to give something true, and return that. The store need not exist at first."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(ResightError):
            if answer := condition():
                return answer
        time.sleep(0.1)
    raise AssertionError("It never came true.")


@contextmanager
def adding(store, *arguments, **options):
    """Run `store.add` until the block ends. Yields its future."""
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(store.add, *arguments, stop=stop, **options)
        try:
            yield future
        finally:
            stop.set()
            future.result()
