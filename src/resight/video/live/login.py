"""Answer a camera's demand for a password, by Basic or Digest authentication (RFC 7617 and RFC 7616)."""

import hashlib
import secrets
from base64 import b64encode
from collections.abc import Sequence
from urllib.request import parse_http_list, parse_keqv_list

HASHES = {"MD5": "md5", "SHA-256": "sha256"}


class Login:
    """A user and password, with the camera's latest challenge. Text is Latin-1, a character for each byte."""

    def __init__(self, user: bytes, password: bytes):
        self._user, self._password = user.decode("latin-1"), password.decode("latin-1")
        self._digest: dict[str, str] | None = None
        self._is_asked_for, self._count = False, 0

    def note_challenges(self, challenges: Sequence[str]) -> bool:
        """Take a reply's `WWW-Authenticate` values, and say whether the login is yet to be tried on them.

        Digest is preferred to Basic, which sends the password itself.
        """
        was_tried = self._is_asked_for
        for challenge in challenges:
            scheme, _, rest = challenge.partition(" ")
            if scheme.lower() == "basic":
                self._is_asked_for = True
            elif scheme.lower() == "digest":
                pairs = [pair for pair in parse_http_list(rest) if pair.partition("=")[2]]
                values = {name.lower(): value for name, value in parse_keqv_list(pairs).items()}
                if values.get("algorithm", "MD5").upper() in HASHES:
                    self._is_asked_for, self._digest, self._count = True, values, 0
                    break
        return self._is_asked_for and not was_tried and bool(self._user or self._password)

    def authorization(self, method: str, uri: str) -> str | None:
        """The value of a request's `Authorization` header, once the camera has asked for one."""
        if not self._is_asked_for or not (self._user or self._password):
            return None
        if self._digest is None:
            return "Basic " + b64encode(f"{self._user}:{self._password}".encode("latin-1")).decode()
        return self._digest_answer(self._digest, method, uri)

    def _digest_answer(self, challenge: dict[str, str], method: str, uri: str) -> str:
        algorithm = HASHES[challenge.get("algorithm", "MD5").upper()]

        def digest(*parts: str) -> str:
            return hashlib.new(algorithm, ":".join(parts).encode("latin-1")).hexdigest()

        realm, nonce = challenge.get("realm", ""), challenge.get("nonce", "")
        quoted = {"username": self._user, "realm": realm, "nonce": nonce, "uri": uri}
        plain = {"algorithm": challenge["algorithm"]} if "algorithm" in challenge else {}
        nonces = [nonce]
        if "auth" in challenge.get("qop", "").replace(" ", "").split(","):
            self._count += 1
            plain |= {"qop": "auth", "nc": f"{self._count:08x}"}
            quoted["cnonce"] = secrets.token_hex(8)
            nonces += [plain["nc"], quoted["cnonce"], "auth"]
        quoted["response"] = digest(digest(self._user, realm, self._password), *nonces, digest(method, uri))
        if "opaque" in challenge:
            quoted["opaque"] = challenge["opaque"]
        fields = [f'{name}="{value}"' for name, value in quoted.items()]
        return "Digest " + ", ".join([*fields, *(f"{name}={value}" for name, value in plain.items())])
