import io
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor, as_completed

import httpx
import numpy as np
import pytest
from fastapi.testclient import TestClient
from filmed import FixedDetector, clip_frames, drawn_box, filmed_store, ids_of, scene, table_rows
from footage import film
from PIL import Image
from tiny import toy_model

import resight
from resight.web import clip_queue, uploads
from resight.web.app import create_app
from resight.web.guard import UPLOAD_BYTES, Guard
from resight.web.routes import items as item_routes


def client_of(store, host="127.0.0.1", **options):
    app = create_app(store.path, "key", host, **options)
    return TestClient(app, "http://127.0.0.1:8000", headers={"Authorization": "Bearer key"})


def png(image):
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def client(store):
    return client_of(store)


@pytest.fixture
def site(toy, tmp_path):
    return filmed_store(tmp_path, toy)


def test_a_box_in_an_upload_searches_as_python_does(client, store, query):
    frame = Image.new("RGB", (300, 200))
    frame.paste(Image.open(query), (100, 40))
    form = {"boxes": "100,40,64,128", "camera": ["1", "3"], "top": 5}
    answer = client.post("/api/search", data=form, files={"pictures": ("f.png", png(frame))})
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
    for path, methods in (routes | dict.fromkeys(["/", "/openapi.json", "/page/main.js"], ("get",))).items():
        for method in methods:
            address = path.format(item=store.items()[0].id, picture=1, decision=1)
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
        ({"files": {"pictures": ("notes.jpg", b"text")}}, 400, "notes.jpg is not a"),
        ({"data": {"pictures": str(query)}}, 422, "pictures"),
        ({"data": {"items": str(query)}}, 400, "has no item"),
        ({"data": {"top": 3}}, 400, "Give one or more"),
    ]:
        answer = client.post("/api/search", **request)
        assert (answer.status_code, cause in answer.text) == (status, True), answer.text


def test_names_stay_text_in_csv(client, store, query, tmp_path):
    store.add(shutil.copy(query, tmp_path / 'Zoë,"x".jpg'), camera="=1+1")
    answer = client.post("/api/search.csv", data={"top": 1}, files={"pictures": query.read_bytes()})
    (row,) = table_rows(answer.content)
    assert (row["camera"], row["path"]) == ("'=1+1", str(tmp_path / 'Zoë,"x".jpg'))


@pytest.fixture
def computer_in_utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


def test_the_table_gives_local_time_and_the_offset_into_the_file(site, computer_in_utc):
    first, second, third = ids_of(site, 2)
    answer = client_of(site).post("/api/search.csv", data={"items": [first, third], "top": 1})
    result, confirmed = table_rows(answer.content)
    assert (result["item"], result["offset"]) == (second, "0:00.3")
    assert result["time"] == "2026-05-04T09:31:00.300000+02:00"
    assert (confirmed["item"], confirmed["rank"], confirmed["confirmed"]) == (third, "", "True")


def test_a_whole_frame_is_never_searched_as_one_person(site):
    client = client_of(site, detector=FixedDetector())
    answer = client.post("/api/search", files={"pictures": ("frame.png", png(scene()))})
    assert answer.status_code == 400
    assert "20,30,64,128 and 200,30,64,128" in answer.json()["detail"]


def test_a_search_obeys_decisions_and_passes_over_removed_items(site):
    client, (first, second, third) = client_of(site), ids_of(site, 1)
    decision = client.post(
        "/api/decisions", json={"same": False, "items": [second], "others": [first]}
    ).json()

    def found(*items):
        return [
            result["item"] for result in client.post("/api/search", data={"items": items}).json()["results"]
        ]

    assert second not in found(first)
    assert client.delete(f"/api/decisions/{decision['decision']}").status_code == 200
    site.remove(third)
    assert found(third, first)[0] == second


def test_the_listing_pages_through_every_item(client, store):
    pages = [client.get("/api/items", params={"limit": 15, "offset": offset}) for offset in (0, 15, 30)]
    assert sorted(item["item"] for page in pages for item in page.json()) == sorted(
        i.id for i in store.items()
    )
    assert pages[0].headers["X-Total-Count"] == "40"


def test_a_clip_is_played_only_from_the_same_recording(site, tmp_path):
    client, item = client_of(site), ids_of(site, 1)[0]
    frames = clip_frames(client.get(f"/api/items/{item}/clip").content)
    assert drawn_box(frames[5][1]) == pytest.approx([8, 14, 76, 146], abs=2)
    film(tmp_path / "0.mp4", {7: (1, 15)})
    answer = client.get(f"/api/items/{item}/clip")
    assert (answer.status_code, "overwritten" in answer.text) == (404, True)
    assert client.get(f"/api/items/{item}/crop").status_code == 200


def test_a_person_in_a_picture_is_shown_in_it(store, tmp_path):
    scene().save(tmp_path / "scene.png")
    store.add(tmp_path / "scene.png", detector=FixedDetector())
    client, item = (
        client_of(store),
        max(store.items(source=tmp_path / "scene.png"), key=lambda item: item.box),
    )
    frame = Image.open(io.BytesIO(client.get(f"/api/items/{item.id}/frame").content))
    assert drawn_box(frame) == pytest.approx([198, 28, 266, 160], abs=2)


def test_only_a_few_clips_are_made_at_once_and_a_few_wait(site, monkeypatch):
    making, most, release = [], [], threading.Event()

    def held_clip(*_):
        making.append(1)
        most.append(len(making))
        release.wait(30)
        making.pop()
        return b""

    monkeypatch.setattr(item_routes, "track_clip", held_clip)
    address, admitted = f"/api/items/{ids_of(site, 1)[0]}/clip", clip_queue.MADE_AT_ONCE + clip_queue.WAITING
    with client_of(site) as client, ThreadPoolExecutor(admitted + 1) as pool:
        answers = as_completed([pool.submit(client.get, address) for _ in range(admitted + 1)])
        assert next(answers).result().status_code == 429
        release.set()
        assert [answer.result().status_code for answer in answers] == [200] * admitted
    assert max(most) <= clip_queue.MADE_AT_ONCE


@pytest.mark.parametrize("read_only", [False, True])
def test_the_server_writes_only_decisions(site, read_only):
    before, client, ids = contents(site.path), client_of(site, read_only=read_only), ids_of(site, 1)
    for route in ("info", "people", "pairs", f"people/{ids[0]}", f"items/{ids[0]}/clip"):
        assert client.get(f"/api/{route}").status_code == 200
    with zipfile.ZipFile(io.BytesIO(client.post("/api/case.zip", json={"items": ids[:1]}).content)) as case:
        assert "clips/01-door.mp4" in case.namelist()
    decision = {"same": True, "items": ids}
    assert client.post("/api/decisions", json=decision, headers={"Origin": "null"}).status_code == 403
    assert contents(site.path) == before
    assert client.post("/api/decisions", json=decision).status_code == (403 if read_only else 200)
    changed = {path.name for path, content in contents(site.path).items() if content != before.get(path, b"")}
    assert changed == (set() if read_only else {"decisions.json"})
    assert client.delete("/api/decisions/1").status_code == (403 if read_only else 200)


@pytest.mark.parametrize(("route", "field"), [("search", "pictures"), ("pictures", "file")])
def test_a_large_upload_stays_in_memory(client, monkeypatch, route, field):
    noise = png(Image.fromarray(np.random.default_rng(0).integers(0, 255, (1200, 400, 3), np.uint8)))
    spilled = []
    monkeypatch.setattr(tempfile.SpooledTemporaryFile, "rollover", lambda file: spilled.append(file))
    assert len(noise) > 1 << 20
    assert client.post(f"/api/{route}", files={field: noise}).status_code == 200
    assert not spilled


def test_the_least_recently_used_upload_is_dropped_and_the_search_goes_on(client, query, monkeypatch):
    monkeypatch.setattr(uploads, "HELD_PICTURES", 2)

    def upload():
        return client.post("/api/pictures", files={"file": query.read_bytes()}).json()["picture"]

    used, unused = upload(), upload()
    client.get(f"/api/pictures/{used}")
    upload()
    review = client.post("/api/review", json={"pictures": [{"picture": used}, {"picture": unused}]}).json()
    assert (review["missing_pictures"], len(review["search"]["results"])) == ([unused], 10)


def test_the_token_reaches_no_middleware(store):
    guard, seen = create_app(store.path, "secret", "127.0.0.1"), []

    async def tracer(scope, receive, send):
        seen.append(repr((scope["query_string"], scope["headers"])))
        await guard.app(scope, receive, send)

    client = TestClient(Guard(tracer, "secret", "127.0.0.1"), "http://127.0.0.1")
    assert len(client.get("/api/items?token=secret&limit=2").json()) == 2
    assert client.get("/api/info", headers={"Authorization": "Bearer secret"}).status_code == 200
    assert len(seen) == 2 and "secret" not in "".join(seen)


def test_nothing_is_traced_where_opentelemetry_is_set_up(store, monkeypatch):
    trace, tracers = pytest.importorskip("opentelemetry.trace"), []

    class Provider(trace.TracerProvider):
        def get_tracer(self, name, *_, **__):
            tracers.append(name)
            return trace.NoOpTracer()

    monkeypatch.setattr(trace, "get_tracer_provider", Provider)
    assert client_of(store).get("/api/info?token=key").status_code == 200
    assert not tracers


def test_the_command_prints_a_link_that_works(store):
    command = [sys.executable, "-m", "resight", "serve", store.path, "--port", "0", "--read-only"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            link = server.stdout.readline().strip()
            assert link.startswith("http://127.0.0.1:")
            assert httpx.get(link.replace("/?", "/api/info?"), timeout=60, trust_env=False).json()[
                "read_only"
            ]
        finally:
            server.terminate()
