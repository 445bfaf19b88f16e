"""The viewer shows the records that TensorFlow reads, and nothing else."""

import base64
import gzip
import html
import io
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
import requests
import tensorflow as tf
from PIL import Image

from pipelines.viewer import filters, foreign
from pipelines.viewer.app import make_app
from pipelines.viewer.library import Library
from schemas import DatasetError
from schemas.storage import DiskLocation
from tests import annotated
from tests.browser import ODD, chromium, cut_off, viewer
from tests.harness import build, call, examples, image_bytes, noise, table, write
from tests.sounds import sound, tone

ROWS = "".join(
    f"{n},{['cat', 'dog', 'Cat'][n % 3]},{n / 10 if n % 50 else ''},2026-01-{n % 28 + 1:02},w{n}x\n"
    for n in range(250)
)


def client(*paths):
    return make_app(Library(list(map(str, paths)))).test_client()


def numbers(answer):
    assert answer.status_code == 200, answer.text[-900:]
    links = re.findall(r'<(?:td><a|a class="tile") href="/record\?([^"]*)"', answer.text)
    return [int((re.search(r"\bn=(\d+)", link) or "00")[1]) for link in links]


def following(answer):
    found = re.search(r'rel="next" href="([^"]*)"', answer.text)
    return found and html.unescape(found[1])


def every(own, address="/", **query):
    answer, found = own.get(address, query_string=query, follow_redirects=True), []
    while True:
        found += numbers(answer)
        if not (link := following(answer)):
            return found
        answer = own.get(link)


def pictures(answer):
    found = re.findall(r'src="data:image/jpeg;base64,([^"]*)"', answer.text)
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(one)))) for one in found]


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_pages_filters_and_sources_give_tensorflows_records(compression):
    source = write("t.csv", "n,y,x,day,word\n" + ROWS)
    dataset = build(source, "out", target="y", num_shards=3, compression=compression)
    stored = [int(one["n"].int64_list.value[0]) for one in examples(dataset)]
    own = client("out")

    def found(address="/", **query):
        return sorted(stored[at] for at in every(own, address, **query))

    assert every(own) == list(range(250))
    assert found(feature="y", value="cat") == list(range(0, 250, 3))
    assert found(feature="y", value="Cat") == list(range(2, 250, 3))
    assert found(feature="n", value=" >= 100") == list(range(100, 250))
    assert found(feature="x", value="0.3") == [3]
    assert found(feature="x", value="") == list(range(0, 250, 50))
    assert found(feature="day", value="<2026-01-02") == list(range(0, 250, 28))
    assert found(feature="day", value="20260103") == list(range(2, 250, 28))
    assert found(feature="day", value="<=2026-01-01T00:00Z") == list(range(0, 250, 28))
    assert found(feature="day", value=">2026-01-27") == found(
        feature="day", value="1769558400000000"
    )
    assert len(found(feature="day", value="<9999-12-31")) == 250
    assert found("/go", to=".csv:12") == []
    assert found(feature="word", value="W24") == [24, *range(240, 250)]
    assert found(feature="word", value="=w24x") == [24]
    assert found("/go", to="t.csv") == list(range(250))
    assert found("/go", to="t.csv:12") == found("/go", to="t.csv, line 12") == [10]
    page = own.get("/go?to=200", follow_redirects=True).text
    assert f"t.csv, line {stored[200] + 2}<" in page and f">w{stored[200]}x<" in page


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("/?feature=y&value=cta", "has no class"),
        ("/?feature=n&value=many", "is not a number"),
        ("/?feature=nope", "No feature"),
        ("/record?n=250", "The last is 249"),
        ("/?start=-1", "whole number"),
        ("/?split=../../t.csv", "has no split"),
        ("/?version=../..", "There is no version"),
        ("/lines?of=../manifest.json", "There is no list"),
        ("/sound?feature=word", "has no sound"),
    ],
)
def test_a_wrong_request_gets_a_reason(address, words):
    table("n,y,x,day,word\n" + ROWS, output="out", target="y")
    answer = client("out").get(address)
    assert answer.status_code == 400 and words in answer.text


def test_it_serves_no_file_no_other_host_and_no_write():
    table("n\n1\n", output="out")
    own = client("out")
    for path in "/manifest.json", "/static/app.py", "/latest/schema.json", "/../t.csv":
        assert own.get(path).status_code == 404
    assert own.get("/", headers={"Host": "other.invalid"}).status_code == 400
    assert own.get("/", headers={"Host": "127.0.0.1:8000"}).status_code == 200
    assert own.post("/").status_code == 405


def test_a_page_reads_little_more_than_it_shows(monkeypatch):
    dataset = table("n,s\n" + "".join(f"{n},{'x' * 200}\n" for n in range(50_000)), output="out")
    own, read, real = client("out"), [], DiskLocation.read

    def counted(file, *span):
        read.append((file.name, len(data := real(file, *span))))
        return data

    monkeypatch.setattr(DiskLocation, "read", counted)
    assert numbers(own.get("/?start=30000")) == list(range(30_000, 30_100))
    shown = dataset.splits["train"].num_bytes / 500
    assert sum(size for name, size in read if name.endswith(".tfrecord")) < 2 * shown


def test_versions_splits_rejects_and_pairs():
    write("in/train.csv", "n,m\n1,1\n2,1\n" + "1\n" * 150)
    write("in/test.csv", "n,m\n2,1\n")
    options = {"max_rejects": 1, "accept": "volume_change"}
    old = build("in", "out", **options).manifest.version
    write("in/train.csv", "n,m\n7,1\n")
    build("in", "out", **options)
    own = client("out")
    assert (every(own), every(own, version=old)) == ([0], [0, 1])
    first = own.get(f"/lines?of=rejects&version={old}")
    second = own.get(following(first))
    assert [one.text.count(">ragged_row<") for one in (first, second)] == [100, 50]
    assert own.get(f"/lines?of=rejects&version={old}&value=153").text.count(">ragged_row<") == 1
    links = re.findall(r'<a class="text" href="([^"]*)"', own.get(f"/copies?version={old}").text)
    opened = [own.get(html.unescape(link)).text for link in links]
    assert "in/test.csv, line 2<" in opened[0] and "in/train.csv, line 3<" in opened[1]


def test_a_box_is_drawn_where_it_is_in_ours_as_foreign_and_in_the_saved_grid():
    write("in/a.png", image_bytes(np.zeros((112, 224, 3), np.uint8)))
    write("in/boxes.csv", "filename,class,xmin,ymin,xmax,ymax\na.png,cat,120,20,200,80\n")
    dataset = build("in", "out")
    assert call("show", "out", "--save", "grid.png").returncode == 0
    saved = np.asarray(Image.open("grid.png"))
    assert np.array_equal(saved, np.asarray(dataset.show()))
    drawn = [saved[8 + 56 : 8 + 168, 8:232]]
    drawn += (pictures(client(path).get("/"))[0] for path in ("out", "out/latest/*.tfrecord"))
    for pixels in drawn:
        rows, columns = np.nonzero(pixels.max(axis=2) > 120)
        edges = columns.min(), rows.min(), columns.max(), rows.max()
        assert np.allclose(edges, (120, 20, 200, 80), atol=2)
    assert every(client("out"), feature="objects", value="cat") == [0]
    assert call("show", "out", "--save", "grid.nope").returncode == 2
    with pytest.raises(DatasetError, match="up to 1,000"):
        dataset.show(count=1001)


def test_a_sound_is_served_as_it_is_stored():
    write("in/a/1.wav", sound(tone()))
    dataset, own = build("in", "out"), client("out")
    (link,) = re.findall(r'<audio [^>]*src="([^"]*)"', own.get("/").text)
    samples = tf.audio.decode_wav(own.get(html.unescape(link)).data).audio
    assert np.array_equal(samples, dataset.numpy()[0]["audio"])


def foreign_file(path, count, first=0):
    with tf.io.TFRecordWriter(path) as writer:
        for n in range(first, first + count):
            example, pixels = tf.train.Example(), np.full((12, 16, 3), n % 256, np.uint8)
            pixels[6:, :, 0] = 255
            own = example.features.feature
            own["image_raw"].bytes_list.value.append(pixels.tobytes())
            for name, value in {"height": 12, "width": 16, "label": n}.items():
                own[name].int64_list.value.append(value)
            writer.write(example.SerializeToString())
    return Path(path)


def test_foreign_files_plain_zipped_and_damaged(monkeypatch):
    monkeypatch.setattr(foreign, "_MARK_BYTES", 3000)
    content = bytearray(foreign_file("a.tfrecord", 50).read_bytes())
    content[len(content) // 50 * 20 + 100] ^= 1
    write("in/a.tfrecord", bytes(content))
    write("in/b.tfrecord.gz", gzip.compress(foreign_file("b", 60, 50).read_bytes()))
    own = client("in")
    assert "in/b.tfrecord.gz, record 25<" in own.get("/record?n=75").text
    assert every(own) == list(range(110)) and every(own, feature="label", value=">104") == [
        20,
        *range(105, 110),
    ]
    assert every(own, "/go", to="b.tfrecord.gz:3") == [53]
    page = own.get("/?start=19")
    assert "That is a guess" in page.text and "Damaged: the record" in page.text
    assert np.allclose(pictures(page)[1][5, 5], 21, atol=3) and pictures(page)[1].shape == (
        168,
        224,
        3,
    )
    assert "in/a.tfrecord, record 44<" in own.get("/record?n=44").text
    assert (
        call("view", write("empty.tfrecord", b"")).returncode
        == call("view", "nope").returncode
        == 2
    )


@pytest.mark.parametrize("name", ["torchdata", "tfx-penguin", "tfx-sequence", "tfx-taxi"])
def test_real_foreign_files_open(data, name):
    own = client(data / "tfrecords" / name)
    assert numbers(own.get("/"))[:2] == [0, 1] and own.get("/record?n=1").status_code == 200


@pytest.mark.slow
def test_the_command_listens_on_loopback_until_ctrl_c():
    table("n\n1\n", output="out")
    line = [sys.executable, "-m", "shardsmith", "view", "out", "--no_browser"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://\S+", server.stdout.readline())[0]
            assert requests.get(address, timeout=30, proxies={"http": ""}).ok
            sockets = psutil.Process(server.pid).net_connections()
            assert {one.laddr.ip for one in sockets} == {"127.0.0.1"}
        finally:
            server.send_signal(signal.SIGINT)
        assert server.wait(20) == 0


@pytest.fixture
def page():
    """The test fails on any console message, error or dialog, or a request to elsewhere."""
    with chromium() as browser:
        page, troubles = browser.new_page(), []
        for event in "console", "pageerror", "dialog":
            page.on(event, troubles.append)
        own = "http://127.0.0.1:", "data:"
        page.on("request", lambda one: one.url.startswith(own) or troubles.append(one))
        yield page
        assert not troubles


@pytest.mark.slow
def test_by_keyboard_with_back_and_a_users_text(page):
    name = ODD.replace("/", "")
    for n in range(40):
        write(f"in/{[name, 'b'][n % 2]}/{n}.png", image_bytes(noise(9, 9, seed=n % 39)))
    write(f"in/b/{name}.png", b"torn")
    build("in", "out")
    with viewer("out") as address:
        page.goto(address)
        page.focus("[name=value]")
        page.keyboard.type(name)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        assert page.locator(".tile .text").all_inner_texts() == [name] * 20 and not cut_off(page)
        page.focus("text=As a table")
        page.keyboard.press("Tab")
        with page.expect_navigation():
            page.keyboard.press("Enter")
        assert f"in/{name}/" in page.inner_text(".status") and not cut_off(page)
        page.go_back()
        assert page.locator(".tile").count() == 20 and page.input_value("[name=value]") == name
        for link in "As a table", "Rejects (1)", "Pairs of copies":
            page.click(f"text={link}")
            assert name in page.inner_text("main") and not cut_off(page)
            assert page.locator("img[onerror]").count() == 0 and page.locator("script").count() == 1
    with viewer(build(annotated.voc(root="voc"), no_shuffle=True).path) as address:
        page.goto(f"{address}/record")
        assert page.locator(".large img").count() == 2 and not cut_off(page)


@pytest.mark.slow
def test_a_long_search_shows_progress_stops_and_goes_on(page, monkeypatch):
    monkeypatch.setattr(filters, "SLICE_SECONDS", 0)  # a record at a time
    table("n\n" + "".join(f"{n}\n" for n in range(600)), output="out")
    with viewer("out") as address:
        page.goto(f"{address}/?start=5")
        page.fill("[name=value]", ">597")
        page.click("text=Filter")
        page.wait_for_function("() => document.querySelector('progress')?.value > 0.02")
        page.click("text=Stop")
        page.wait_for_selector("text=Stopped")
        assert page.locator(".rows a").count() == 0
        monkeypatch.setattr(filters, "SLICE_SECONDS", 0.0005)
        page.click("text=Go on")
        page.wait_for_selector("text=that is all")
        assert page.locator(".rows a").all_inner_texts() == ["598", "599"]
        page.go_back()
        page.go_back()
        assert page.url.endswith("start=5")


@pytest.mark.slow
def test_the_player_plays(page):
    write("in/a/1.wav", sound(tone(8000)))
    build("in", "out")
    with viewer("out") as address:
        page.goto(address)
        page.focus("audio")
        page.keyboard.press("Space")
        page.wait_for_function("() => document.querySelector('audio').currentTime > 0")


def test_a_damaged_record_hides_no_other():
    dataset = table("n\n1\n2\n3\n", output="out")
    shard = Path(dataset.path, dataset.splits["train"].shards[0].name)
    content = bytearray(shard.read_bytes())
    content[len(content) // 2] ^= 1
    shard.write_bytes(content)
    own = client("out")
    assert every(own) == [0, 1, 2] and own.get("/").text.count("Damaged:") == 1
    assert every(own, feature="n", value="3") == [1, 2]


def test_lists_keep_their_digits_and_nan_and_packed_gaps_are_found():
    items = ", ".join(f"1.00000000{n % 9 + 1}" for n in range(30))
    text = f'v,a,b,x\n"[{items}]",1,,nan\n"[{items}]",2,3,1.5\n'
    table(text, output="out", pack={"p": ["a", "b"]}, type={"v": "float64"}, null=["NA"])
    own = client("out")
    assert f"[{items}]" in own.get("/record").text
    assert every(own, feature="b", value="") == every(own, feature="x", value="nan") == [0]


def test_foreign_feature_lists_are_searched_and_malformed_boxes_are_not_drawn():
    with tf.io.TFRecordWriter("a.tfrecord") as writer:
        for n, xmin in enumerate([[0.1], [0.1, 0.2], [20.0]]):
            record = tf.train.SequenceExample()
            own = record.context.feature
            own["image/encoded"].bytes_list.value.append(image_bytes(noise(9, 9) * 0))
            for edge, values in {"xmin": xmin, "ymin": [0.1], "xmax": [0.9], "ymax": [0.9]}.items():
                own[f"image/object/bbox/{edge}"].float_list.value.extend(values)
            record.feature_lists.feature_list["steps"].feature.add().int64_list.value.append(n)
            writer.write(record.SerializeToString())
    own = client("a.tfrecord")
    assert every(own, feature="steps", value=">0") == [1, 2] and not every(own, feature="steps")
    page = own.get("/")
    assert [one.max() > 100 for one in pictures(page)] == [True, False, False]
    assert "differ in length" in page.text and "no shares of the image" in page.text


@pytest.mark.slow
def test_after_back_the_header_names_the_split_that_is_shown(page):
    table("n\n" + "\n".join(map(str, range(20))), output="out", splits="train=0.5,test=0.5")
    with viewer("out") as address:
        page.goto(address)
        page.select_option("select[name=split]", "test")
        page.click("text=Show")
        page.wait_for_selector("text=in test")
        page.go_back()
        page.wait_for_function(
            "() => document.querySelector('select[name=split]').value == 'train'"
        )
