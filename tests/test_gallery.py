"""The gallery's API and guards, against a real server on loopback."""

import io
import os
import pty
import signal
import socket
import sqlite3
import subprocess
import termios
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import httpx
import psutil
import pytest
from PIL import Image

import cbir
from support.gallery import click, client, server_process, serving
from tests.helpers import command, encoded, needs_linux, photo, sql, write_photos
from tests.pictures import SCENE


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    write_photos(folder / "a", 8)
    write_photos(folder / "f\udceate", 4, first=8)
    (folder / "a" / "phone.heic").write_bytes(encoded(SCENE, "HEIF"))
    with cbir.Library(folder / "library.db") as library:
        library.index(folder)
        with serving(library.path) as address, client(address) as http:
            yield library, address, http


def test_it_listens_on_loopback_only(served):
    port = httpx.URL(served[1]).port
    sockets = (each for child in psutil.Process().children() for each in child.net_connections())
    assert {each.laddr.ip for each in sockets if each.laddr.port == port} == {"127.0.0.1"}


def test_nothing_is_read_or_changed_without_the_token_or_from_another_site(served):
    library, address, http = served
    base = address.partition("/?")[0]
    routes = http.get("openapi.json").json()["paths"]
    assert len(routes) > 10
    with httpx.Client() as stranger:
        for path, methods in {**routes, "/": ["get"], "/api/openapi.json": ["get"]}.items():
            for method in methods:
                url = base + path.format(id=1, key="x", space="appearance")
                assert stranger.request(method, url).status_code == 403
                assert stranger.request(method, url + "?token=%C3%A9").status_code == 403
                for headers in ({"Host": "example.test"}, {"Origin": "http://127.0.0.1:1"}):
                    assert http.request(method, url, headers=headers).status_code == 403
        page = stranger.get(address)
        assert (page.status_code, page.cookies) == (200, {})
        assert "default-src 'self'" in page.headers["content-security-policy"]
        assert stranger.get(f"{base}/static/%2e%2e/app.py").status_code == 404
    assert library.annotations.fields() == []


def test_images_are_served_by_id_in_their_true_proportions(served):
    http = served[2]
    (phone,) = (p for p in http.get("images").json()["photos"] if p["format"] == "HEIF")
    for view, size in (("thumbnail", (240, 160)), ("large", (480, 320))):
        assert Image.open(io.BytesIO(http.get(f"images/{phone['id']}/{view}").content)).size == size
    assert http.get("images/999/large").json() == {"detail": "the library has no image 999"}
    assert http.get(f"images/{10**30}").status_code == 422


def test_folders_of_any_name_filter_the_list(served):
    http = served[2]
    *_, odd = http.get("folders").json()
    assert (odd["path"].endswith("f\\xeate"), odd["images"]) == (True, 4)
    page = http.get("images", params={"folder": odd["key"], "offset": 1, "limit": 2}).json()
    assert (page["total"], [each["name"] for each in page["photos"]]) == (4, ["11.png", "8.png"])


def test_eight_clients_get_the_librarys_own_answers(served):
    library, _, http = served
    ids = list(range(1, 13)) * 4
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda image: click(http, image), ids))
    results = library.query_many(map(library.images.pixels, ids))
    assert answers == [[(m.id, m.distance) for m in each.matches] for each in results]


def test_uploads_are_searched_and_bad_ones_explained(served):
    http = served[2]
    key = http.post("uploads", content=encoded(photo(3), "PNG")).json()["key"]
    (match,) = http.get("search", params={"upload": key, "epsilon": 0}).json()["matches"]
    assert match["photo"]["name"] == "3.png"
    assert "the upload: not a JPEG" in http.post("uploads", content=b"text").json()["detail"]
    for bad in ({"k": 0}, {"epsilon": "nan"}, {"space": "x"}, {"upload": "gone"}):
        assert http.get("search", params={"id": 1} | bad).status_code == 400


def test_the_upload_limit_is_enforced_while_reading(served):
    url = httpx.URL(served[1])
    head = f"POST /api/uploads?{url.query.decode()} HTTP/1.1\r\nHost: localhost\r\n".encode()
    megabyte = b"f4240\r\n" + bytes(10**6) + b"\r\n"
    for parts in (
        [b"Content-Length: 200000001\r\n\r\n"],
        [b"Transfer-Encoding: chunked\r\n\r\n", *[megabyte] * 200, b"1\r\nx\r\n"],
    ):
        with socket.create_connection((url.host, url.port), 60) as connection:
            for part in (head, *parts):
                connection.sendall(part)
            assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_busy_port_is_a_clear_error(run, served):
    port = httpx.URL(served[1]).port
    assert "cannot listen" in run("serve", "--port", port, db=served[0].path, status=1).stderr


def test_a_contact_sheet_stands_alone_and_keeps_names_as_text(run, photos, tmp_path):
    (photos / "0.png").rename(photos / "<b>&.png")
    run("index", photos)
    run("query", photos / "1.png", "--html", tmp_path / "sheet.html")
    page = (tmp_path / "sheet.html").read_text()
    assert page.count('src="data:image/jpeg') == page.count("src=") == 7
    assert "&lt;b&gt;&amp;.png" in page


@needs_linux
@pytest.mark.parametrize(("features", "drawing"), [(b"62;4", b"\x1bP"), (b"62", "\u2580".encode())])
def test_the_preview_is_sixel_where_the_terminal_has_it_and_blocks_elsewhere(
    run, db, photos, features, drawing
):
    run("index", photos)
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    arguments = command("query", "-", "--preview", "-k2", "--db", db)
    how = {"stdout": terminal, "stderr": terminal, "env": os.environ | {"TERM": "xterm-256color"}}
    with (photos / "0.png").open() as piped, subprocess.Popen(arguments, stdin=piped, **how):
        os.close(terminal)
        shown = b""
        while b"0.png" not in shown:
            shown += (chunk := os.read(screen, 1 << 16))
            if b"\x1b[c" in chunk:
                os.write(screen, b"\x1b[?" + features + b"c")
    os.close(screen)
    assert drawing in shown
    assert b"Traceback" not in shown


@pytest.fixture
def http(library, photos):
    """A gallery of six photos: 1 and 2 are a cat and a dog, and 1 to 3 have ratings."""
    library.index(photos)
    library.annotations.update("label", {1: "cat", 2: "dog"})
    library.annotations.update("rating", {1: 1, 2: 3, 3: 5}, "score")
    with serving(library.path) as address, client(address) as http:
        yield http


def test_a_filter_is_applied_to_the_default_field_or_refused(library, http):
    for wanted, ids in (
        ({"label": "cat"}, {1}),
        ({"label": "cat", "without": True}, {2, 3, 4, 5, 6}),
        ({"without": True}, {3, 4, 5, 6}),
        ({"low": 3}, {2, 3}),
        ({"high": 0}, set()),
    ):
        assert {image.id for image in library.images.page(**wanted).images} == ids
        assert {each["id"] for each in http.get("images", params=wanted).json()["photos"]} == ids
    for senseless in (
        {"field": "rating", "label": "cat"},
        {"field": "label", "low": 1},
        {"label": "cat", "high": 1},
        {"field": "rating", "low": float("nan")},
        {"high": float("nan")},
    ):
        with pytest.raises(cbir.ArgumentError):
            library.images.page(**senseless)
        assert http.get("images", params=senseless).status_code == 400
    library.annotations.drop("rating")
    assert "no scores" in http.get("images", params={"low": 1}).json()["detail"]


def labels(library):
    return [image.annotations.get("label") for image in library.images.get([1, 2, 3])]


def test_a_write_is_refused_whole_if_a_value_is_not_the_expected_one(library, http):
    change = {"field": "label", "values": {2: "fox", 3: "fox"}, "expected": {2: None, 3: None}}
    refusal = http.put("annotations", json=change)
    assert (refusal.status_code, refusal.json()["current"]) == (409, {"2": "dog"})
    assert labels(library) == ["cat", "dog", None]


def test_the_answer_to_a_plain_write_undoes_it_but_erases_nothing_later(library, http):
    change = {"field": "Label", "values": {1: " fox ", 2: None, 3: 7}}
    undo = http.put("annotations", json=change).json()
    assert labels(library) == ["fox", None, "7"]
    redo = http.put("annotations", json=undo).json()
    assert labels(library) == ["cat", "dog", None]
    http.put("annotations", json=redo).raise_for_status()
    library.annotations.update("label", {3: "later"})
    assert http.put("annotations", json=undo).json()["current"] == {"3": "later"}
    assert labels(library) == ["fox", None, "later"]


@pytest.mark.parametrize("appearance", ["absent", "stale", "current"])
def test_no_get_request_changes_a_byte_of_the_library(library, photos, http, appearance):
    if appearance != "absent":
        library.build("appearance")
    if appearance == "stale":
        sql(library.path, "UPDATE spaces SET built_through = 4 WHERE name = 'appearance'")
    key = http.post("uploads", content=encoded(photo(30), "PNG")).json()["key"]
    variants = [
        *({"space": space} for space in ("pixels", "appearance", "semantic")),
        *({"which": w, "field": f} for w in ("useful", "suspect") for f in ("rating", "new")),
        {"upload": key, "strictness": "similar"},
    ]
    before = library.path.read_bytes()
    for path, methods in http.get("openapi.json").json()["paths"].items():
        for variant in variants if "get" in methods else ():
            url = path.removeprefix("/api/").format(id=1, key=key, space="semantic")
            params = {"id": 1} | variant
            if url == "find":
                params = {"words": "a dog"} if "upload" in variant else {"like": 1}
            if url == "images":
                params.pop("field", None)
            unready = ["semantic"] if appearance == "current" else ["semantic", "appearance"]
            refused = url in ("search", "distances") and variant.get("space") in unready
            refused |= url == "find"
            assert http.get(url, params=params).status_code == (409 if refused else 200), path
            http.head(url, params=params)
            assert library.path.read_bytes() == before, (path, variant)


def test_a_post_builds_appearance_but_never_begins_the_semantic_space(library, http):
    search = {"id": 1, "space": "appearance"}
    assert "is not built" in http.get("search", params=search).json()["detail"]
    assert all(each["value"] for each in http.get("suggestions").json())
    http.post("build?space=appearance").raise_for_status()
    assert len(http.get("search", params=search).json()["matches"]) == 6
    assert [http.post(f"build?space={name}").status_code for name in ("semantic", "x")] == [
        400,
        400,
    ]
    assert list(library.info().spaces) == ["appearance"]


def test_a_radius_gives_its_total_and_any_page_of_the_matches(served):
    library, _, http = served
    wanted = [match.id for match in library.query(library.images.pixels(1), epsilon=1e9).matches]
    for page, ids in (({}, wanted), ({"offset": 11, "limit": 5}, wanted[11:])):
        found = http.get("search", params={"id": 1, "epsilon": 1e9} | page).json()
        assert (found["total"], [each["photo"]["id"] for each in found["matches"]]) == (13, ids)


def test_a_stand_in_says_why_and_is_cached_nowhere(photos, http):
    for url in ("images/1/large", "images/1/thumbnail?side=480"):
        assert "stand-in" not in http.get(url).headers
    (photos / "0.png").unlink()
    for url in ("images/1/large", "images/1/thumbnail?side=480"):
        headers = http.get(url).headers
        assert headers["stand-in"] == "the original is missing"
        assert headers["cache-control"] == "no-store"


@needs_linux
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_server_though_a_request_cannot_be_interrupted(library, photos, stop):
    library.index(photos)
    with server_process(library.path) as (server, address), client(address) as http:
        http.get("library").raise_for_status()
        with closing(sqlite3.connect(library.path)) as holder, ThreadPoolExecutor(1) as pool:
            holder.execute("BEGIN EXCLUSIVE")  # for which the request would wait two minutes
            waiting = pool.submit(http.get, "images")
            assert not wait([waiting], 0.5).done
            server.send_signal(stop)
            assert server.wait(30) == 128 + stop
