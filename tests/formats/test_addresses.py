import pytest

from resight.formats.addresses import is_address, parse_address


@pytest.mark.parametrize(
    ("given", "password", "source"),
    [
        ("rtsp://cam/live/1", b"", "rtsp://cam/live/1"),
        (" RTSP:/admin:p@ss:w#rd@cam:8554/live\n", b"p@ss:w#rd", "rtsp://cam:8554/live"),
        ("rtsp://admin:a/b?c@cam", b"a/b?c", "rtsp://cam"),
        ("rtsps://admin:100%+%40%2f@[::1]/live", b"100%+@/", "rtsps://[::1]/live"),
        ("rtsp://cam/live?channel=1&pwd=x", b"", "rtsp://cam/live#door"),
        ("rtsp://cam/a/user=admin_password=x/y_channel=1.sdp", b"", "rtsp://cam/a#door"),
        ("rtsp://cam/user=admin&password=xyz", b"", "rtsp://cam#door"),
        ("rtsp://cam/user%3Dadmin%26pw%3Dxyz", b"", "rtsp://cam#door"),
        ("rtsp://cam/1/Password/xyz/main", b"", "rtsp://cam/1#door"),
        ("rtsp://admin:x%20z@cam/admin/x z/1", b"x z", "rtsp://cam/admin#door"),
        ("rtsp://cam/underpass/", b"", "rtsp://cam/underpass/"),
    ],
)
def test_only_the_public_part_of_an_address_is_stored(given, password, source):
    address = parse_address(given)
    assert (address.password, address.source("door")) == (password, source)


def test_an_address_cannot_add_lines_to_a_request():
    assert parse_address("rtsp://cam/a b\r\nX: y").target == "/a%20b%0D%0AX:%20y"


def test_files_are_not_taken_for_addresses(tmp_path):
    (odd := tmp_path / "09:30@door.mp4").touch()
    assert not any(map(is_address, (odd, "door/09:30.mp4", r"C:\export\me@2x.png")))
