import csv
import io
import shutil

import pytest
from fastapi.testclient import TestClient
from PIL import Image
from tiny import toy_model

import resight
from resight.web.app import create_app
from resight.web.guard import UPLOAD_BYTES


def client_of(store, host="127.0.0.1"):
    app = create_app(store.path, "key", host)
    return TestClient(app, "http://127.0.0.1:8000", headers={"Authorization": "Bearer key"})


@pytest.fixture
def client(store):
    return client_of(store)


def test_a_box_in_an_upload_searches_as_python_does(client, store, query):
    frame, upload = Image.new("RGB", (300, 200)), io.BytesIO()
    frame.paste(Image.open(query), (100, 40))
    frame.save(upload, "PNG")
    form = {"boxes": "100,40,64,128", "camera": ["1", "3"], "top": 5}
    answer = client.post("/api/search", data=form, files={"pictures": ("f.png", upload.getvalue())})
    wanted = resight.search(query, store, camera=["1", "3"], top=5)
    assert answer.json()["results"] == [hit.to_json() for hit in wanted]


def test_an_item_is_searched_from_and_shown_even_after_a_reindex(client, store, tmp_path):
    first = client.get("/api/items?limit=3").json()[0]
    store.reindex(toy_model(tmp_path, 4))
    found = client.post("/api/search", data={"items": first["item"]}).json()
    wanted = resight.search(first["path"], store, top=11)[1:]
    assert [result["path"] for result in found["results"]] == [hit.path for hit in wanted]
    crop = client.get(f"/api/items/{first['item']}/crop")
    assert Image.open(io.BytesIO(crop.content)).tobytes() == Image.open(first["path"]).tobytes()
    store.remove(first["item"])
    assert client.get(f"/api/items/{first['item']}/crop").status_code == 404


def test_every_route_needs_the_token(client, store):
    routes = client.get("/openapi.json").json()["paths"]
    assert "/api/search" in routes
    for path, methods in (routes | {"/": ["get"], "/openapi.json": ["get"]}).items():
        for method in methods:
            address = path.format(item=store.items()[0].id)
            for header in ("", "Bearer other"):
                assert client.request(method, address, headers={"Authorization": header}).status_code == 401
    assert client.get("/?token=key", headers={"Authorization": ""}).status_code == 200


@pytest.mark.parametrize(
    ("listening", "headers", "status"),
    [
        ("127.0.0.1", {"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ("127.0.0.1", {"Host": "other.example"}, 403),
        ("127.0.0.1", {"Host": "192.0.2.1"}, 403),
        ("127.0.0.1", {"Origin": "http://127.0.0.1:9"}, 403),
        ("127.0.0.1", {"Origin": "null"}, 403),
        ("0.0.0.0", {"Host": "192.0.2.1:8000"}, 200),
        ("0.0.0.0", {"Host": "other.example"}, 403),
    ],
)
def test_host_and_origin_are_checked(store, listening, headers, status):
    assert client_of(store, listening).get("/api/info", headers=headers).status_code == status


def test_bad_requests_are_refused_with_the_cause(client, query):
    for request, status, cause in [
        ({"files": {"pictures": ("big.jpg", bytes(UPLOAD_BYTES))}}, 413, "20 MB"),
        ({"content": iter([b"unannounced"])}, 411, "Content-Length"),
        ({"files": {"pictures": ("notes.jpg", b"text")}}, 400, "notes.jpg is not a JPEG"),
        ({"data": {"pictures": str(query)}}, 422, "pictures"),
        ({"data": {"items": str(query)}}, 400, "has no item"),
        ({"data": {"top": 3}}, 400, "Give one or more"),
    ]:
        answer = client.post("/api/search", **request)
        assert (answer.status_code, cause in answer.text) == (status, True), answer.text


def test_names_stay_text_in_csv(client, store, query, tmp_path):
    store.add(shutil.copy(query, tmp_path / 'Zoë,"x".jpg'), camera="=1+1")
    answer = client.post("/api/search.csv", data={"top": 1}, files={"pictures": query.read_bytes()})
    (row,) = csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig")))
    assert (row["camera"], row["path"]) == ("'=1+1", str(tmp_path / 'Zoë,"x".jpg'))
