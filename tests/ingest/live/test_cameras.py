import shutil
import socket
import ssl
import subprocess
import traceback

import pytest
from cameras import Camera, adding, until

from resight import Gallery, ResightError

URL = "rtsp://admin:s3cret@127.0.0.1:1/live"


@pytest.fixture
def bystander():
    """A listener that nothing may connect to."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize("method", ["OPTIONS", "DESCRIBE", "SETUP"])
def test_a_redirect_is_not_followed(tmp_path, models, bystander, method):
    with Camera(("admin", "s3cret"), redirect=(method, f"rtsp://127.0.0.1:{bystander}/x")) as camera:  # noqa: SIM117
        with pytest.raises(ResightError, match="redirects"):
            Gallery(tmp_path / "store").add(camera.url.replace("//", "//admin:s3cret@"), **models)


def test_a_description_that_names_another_address_opens_nothing(tmp_path, models, bystander):
    store = Gallery(tmp_path / "store")
    with Camera(("admin", "a b+c/d"), "Basic", elsewhere=bystander) as camera:
        camera.places = {1: (20, 50)}
        with adding(store, camera.url.replace("//", "//admin:a b+c/d@"), **models):
            assert until(store.items)[0].source == camera.url


@pytest.mark.skipif(not shutil.which("openssl"), reason="OpenSSL's program makes the certificate")
def test_a_camera_with_tls_is_read_only_if_its_certificate_is_trusted(tmp_path, models):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out door.pem -subj /CN=door"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    tls, store = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Gallery(tmp_path / "store")
    tls.load_cert_chain(tmp_path / "door.pem", tmp_path / "key.pem")
    with Camera(tls=tls) as camera:
        camera.places, url = {1: (20, 50)}, camera.url.replace("rtsp", "rtsps")
        with pytest.raises(ResightError, match="certificate is not trusted"):
            store.add(url, **models)
        (tmp_path / "site.toml").write_text(f'[cameras.door]\nurl = "{url}"\ncertificate = "door.pem"')
        with adding(store, tmp_path / "site.toml", **models):
            assert until(store.items)[0].camera == "door"


def test_a_wrong_password_is_an_error_that_does_not_show_it(tmp_path, models):
    with Camera(("admin", "right")) as camera, pytest.raises(ResightError, match="password") as caught:
        url = camera.url.replace("//", "//admin:s3cret@") + "?key=s3cret"
        Gallery(tmp_path / "store").add(url, **models)
    assert "s3cret" not in "".join(traceback.format_exception(caught.value))
    assert camera.requests[0].startswith(f"OPTIONS {camera.url}?key=s3cret RTSP/1.0")


def test_a_command_that_every_camera_refuses_erases_nothing(tmp_path, models, query):
    store = Gallery(tmp_path / "store")
    store.add(query, start="2020-01-01T00:00Z", model=models["model"])
    with Camera(("admin", "right")) as camera, pytest.raises(ResightError, match="password"):
        store.add(camera.url, keep="30d", **models)
    assert len(store.items()) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([URL.replace("rtsp", "http")], "does not begin with rtsp"),
        ([URL.replace("rtsp://", "")], "does not begin with rtsp"),
        (["127.0.0.1:1/user=admin_password=s3cret_channel=1"], "does not begin with rtsp"),
        (["rtsp://admin:s3cret"], "no valid host"),
        (["rtsp://admin:s3cret@x/y@127.0.0.1/live"], "in doubt"),
        ([URL, URL + "2", "--camera", "door"], "both be the camera"),
        ([URL, "."], "only with --follow"),
        ([URL, "--start", "2026-05-04T09:00Z"], "--start cannot"),
        ([URL, "--keep", "30"], "--keep is '30'"),
        ([URL, "--keep", "0d"], "every item"),
        (["missing", "--follow"], "does not exist"),
    ],
)
def test_slips_are_refused_before_a_store_is_made(cli, tmp_path, arguments, cause):
    status, out, err = cli("gallery", "add", tmp_path / "store", *arguments)
    assert status == 2 and cause in err and "s3cret" not in out + err
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"[cameras.door]\nurl = {URL}", "not valid TOML at line 2"),
        (f'[door]\nurl = "{URL}"', "nothing else"),
        (f'[cameras]\ndoor = "{URL}"', "either a url or a folder"),
        (f'[cameras.door]\nurl = "{URL}"\npasword = "s3cret"', "'pasword' is not a key"),
        (f'[cameras.door]\nurl = "{URL}"\npassword = 1234', "must be text"),
        (f'[cameras.door]\nfolder = "{URL}"', "looks like an address"),
        (f'[cameras.door]\nurl = "{URL}"\ncertificate = "none.pem"', "not a certificate"),
        (f'[cameras.door]\nurl = "{URL}"\n[cameras.DOOR]\nfolder = "."', "both be the camera"),
    ],
)
def test_a_faulty_cameras_file_is_refused_without_its_values(tmp_path, text, cause):
    (tmp_path / "site.toml").write_text(text)
    with pytest.raises(ResightError, match=cause) as caught:
        Gallery(tmp_path / "store").add(tmp_path / "site.toml")
    assert "s3cret" not in "".join(traceback.format_exception(caught.value))


def test_an_address_in_the_wrong_place_is_not_shown(cli, store, query, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "list.csv").write_text(f"path\n{URL}\n")
    for arguments in (
        ("gallery", "add", URL, query),
        ("gallery", "add", store.path, "list.csv"),
        ("gallery", "remove", store.path, "--source", URL),
        ("gallery", "remove", store.path, "--source", "rtsp://127.0.0.1:1/password/s3cret"),
        ("search", URL, store.path),
    ):
        status, out, err = cli(*arguments)
        assert status == 2 and "s3cret" not in out + err
    assert not list(tmp_path.glob("rtsp*"))
