"""The page, in a real browser."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from pipelines.report import page as report_page
from tests import annotated, nights
from tests.browser import ODD, chromium, cut_off
from tests.harness import build, finish, image_bytes, noise, refused, report, start, table, write

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """Opens a file. The test fails on any console message, error, dialog or other request."""
    page, troubles, files = browser.new_page(), [], []
    for event in "console", "pageerror", "dialog":
        page.on(event, troubles.append)
    page.on("request", lambda one: one.url.partition("#")[0] in files or troubles.append(one))

    def visit(path):
        files.append(Path(path).resolve().as_uri())
        page.goto(files[-1])
        return page

    yield visit
    page.close()
    assert not troubles


def page_of(dataset):
    return Path(dataset.path, "report.html")


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def test_the_verdict_comes_first_and_then_every_section(visit):
    for n in range(12):
        write(
            f"in/{['train', 'test'][n > 7]}/{'ab'[n % 2]}/{n}.png",
            image_bytes(noise(40 + n, 40, seed=n)),
        )
    build("in", "out")
    shutil.copy("in/train/a/0.png", "in/test/a/copy.png")
    write("in/train/a/torn.png", b"\x89PNG")
    page = visit(page_of(build("in", "out", num_shards=2)))
    assert page.inner_text("h1") == "out was published, with 2 warnings"
    sections = page.eval_on_selector_all("h2", "all => all.map(one => one.id)")
    assert sections == [
        "checks",
        "inputs",
        "classes",
        "features",
        "images",
        "copies",
        "rejects",
        "shards",
        "load",
    ]
    assert page.locator(".legend b").all_inner_texts() == ["8", "5", "1"]
    assert page.locator("#classes1 tr").first.inner_text().split() == [
        "a",
        "4",
        "50%",
        "3",
        "60%",
        "4",
        "50%",
    ]
    lines = page.locator("svg").first.locator("path")
    assert [line.get_attribute("class") for line in lines.all()] == ["s0", "s1", "before"]
    assert page.eval_on_selector_all("img", "all => all.map(one => one.naturalWidth)") == [40] * 14
    left, right = (picture.bounding_box() for picture in page.locator(".pair img").all())
    assert left["y"] == right["y"] and left["x"] < right["x"]
    names = {}
    exec(page.inner_text("pre"), names)
    assert len(list(names["data"])) == 8

    shades = []
    for scheme in "light", "dark":
        page.emulate_media(color_scheme=scheme)
        colors = page.evaluate(
            "(s => [s.backgroundColor, s.color])(getComputedStyle(document.body))"
        )
        shades.append([int(color[4:].split(",")[0]) > 128 for color in colors])
    assert shades == [[True, False], [False, True]]
    page.set_viewport_size({"width": 380, "height": 700})
    assert not overflows(page)


def test_a_users_text_stays_text(visit):
    rows = [f"{ODD},{ODD}{n % 2},{n}" for n in range(12)] + [f"{ODD},{ODD}0,1", "a,b,c,d"]
    source = write(f"{ODD}.csv", "\n".join([f"{ODD},{ODD}y,n", *rows]))
    name = ODD.replace("/", "")
    page = visit(page_of(build(source, name, target=f"{ODD}y", expect={ODD: {"values": [ODD]}})))
    assert page.locator("img").count() == 0 and page.locator("script").count() == 1
    assert page.title() == f"{name}: published"
    for part in ".finding h3", "#classes", "#classes1", "#cards h3", "#cards .bars", ".rejects":
        assert any(ODD in text for text in page.locator(part).all_text_contents()), part

    for copy in "12":
        write(f"in/{name}/\"'{name}{copy}.png", image_bytes(noise(4, 4)))
    write("in/b/0.png", image_bytes(noise(4, 4, seed=1)))
    page = visit(page_of(build("in")))
    assert (
        page.locator(".picture")
        .first.get_attribute("aria-label")
        .startswith(f"in/{name}/\"'{name}1.png,")
    )
    assert page.locator("img[onerror], img:not([src^='data:'])").count() == 0


def test_a_refusal_says_what_to_do_and_shows_in_a_notebook(visit):
    table("n,x\n1,2\n", output="out")
    outcome = refused(write("t.csv", f"n,{ODD}\n1,2\n"), "out")
    frame = visit(write("notebook.html", f"<h1>Cell</h1>{outcome._repr_html_()}")).frames[1]
    assert frame.inner_text("h1") == "out was refused"
    assert "--accept schema_change" in frame.locator(".finding").first.inner_text()
    frame.click("nav >> text=Features")
    assert ODD in frame.inner_text("#cards") and frame.locator("#load").count() == 0

    nothing = refused(write("t.csv", "n\n1\n"), expect={"n": {"min": 2}})
    assert "out_of_range" in visit(nothing.report).inner_text("body")
    checked = finish(start("t.csv", check=True))
    assert visit(checked.report).inner_text("h1").endswith("passed the check")


def test_times_show_as_dates(visit):
    days = "".join(f"2024-03-{day:02}\n" for day in range(1, 20))
    assert "2024-03-19" in visit(page_of(table(f"day\n{days}"))).inner_text("#cards")


def test_500_features_and_10000_classes_can_be_searched(visit):
    cells = np.random.default_rng(0).integers(0, 99, (30, 500)).astype(str)
    header = ",".join(f"c{n}" for n in range(500))
    wide = page_of(table("\n".join([header, *map(",".join, cells)])))
    page = visit(wide)
    page.fill("#search", "C49")
    assert page.locator(".panel:not([hidden])").count() == 11 and not overflows(page)

    long = page_of(table("n,y\n" + "".join(f"{n},class {n}\n" for n in range(10_000)), target="y"))
    page = visit(long)
    assert page.locator("#classes1 tr").count() == 10_000
    page.fill("h2 input", "class 7777")
    assert page.locator("#classes1 tr:not([hidden])").inner_text().split() == ["class", "7777", "1"]
    assert page.evaluate("document.body.scrollHeight") < 2400
    assert max(wide.stat().st_size, long.stat().st_size) < 2e6


def test_a_page_that_would_be_too_large_shows_less_and_says_so(visit, monkeypatch):
    monkeypatch.setattr(report_page, "MAX_BYTES", 100_000)
    names = [f"{'<' * 500}{n}" for n in range(60)]
    rows = [",".join([*names[:-1], f"{'&' * 500}{n}"]) for n in range(100)]
    page = page_of(table("\n".join([",".join(names), *rows]), target=names[-1], header="yes"))
    assert page.stat().st_size <= 100_000
    page = visit(page)
    assert "report.json has those that do not fit" in page.inner_text("body")
    assert not overflows(page)


def test_it_says_what_was_checked_and_what_was_not(visit):
    for n in range(12):
        write(f"in/{'ab'[n % 2]}/{n}.png", image_bytes(noise(40, 40, seed=n)))
    near = "Images that look alike in two splits"
    lists = visit(page_of(build("in"))).locator(".checks ul").all_inner_texts()
    assert f"{near} (there is one split)" in lists[1] and "Blank, tiny" in lists[0]
    options = {"splits": "train=0.5,test=0.5", "severity": {"image_outlier": "off"}}
    lists = visit(page_of(build("in", **options))).locator(".checks ul").all_inner_texts()
    assert near in lists[0] and "thin images (turned off with --severity)" in lists[1]


def test_a_picture_opens_by_keyboard_with_its_file_row_and_split(visit):
    write("pictures/cat.png", image_bytes(noise(300, 300)))
    page = visit(page_of(table("file,y\npictures/cat.png,a\n", target="y")))
    small = page.locator(".picture").bounding_box()["width"]
    page.focus("nav >> text=Images")
    page.keyboard.press("Enter")
    assert page.url.endswith("#images")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    said = "pictures/cat.png, named at t.csv, line 2, in the split train"
    assert page.inner_text("dialog p") == said
    assert page.locator("dialog img").bounding_box()["width"] > 2 * small
    page.keyboard.press("Escape")
    assert page.evaluate("document.activeElement.className") == "picture"
    page.go_back()
    assert page.url.endswith("report.html")
    page.click(".copy")
    assert page.inner_text(".copy") == "Copied"
    assert "open_dataset" in page.evaluate("getSelection().toString()")


def test_titanic_shows_true_counts_headings_and_gaps(visit, data):
    dataset = build(data / "tables/titanic_train.csv", target="Survived", splits="train=.8,test=.2")
    page = visit(page_of(dataset))
    rows = page.locator(".panel", has_text="Ticket").locator(".bars tr").all_inner_texts()
    assert rows[0].split() == ["value", "train", "test"] and "rare" not in "".join(rows)
    assert {row.split("\t")[0] for row in rows[1:4]} == {"1601", "347082", "CA. 2343"}
    assert "Age 177 (20%)" in page.inner_text(".gaps") and not cut_off(page)
    assert {"code": "target_leak", "result": "passed"}.items() <= next(
        one for one in report(dataset)["checks"] if one["code"] == "target_leak"
    ).items()


def test_search_finds_a_removed_feature_and_a_code_and_says_when_nothing_matches(visit):
    table("n,gone\n1,2\n", output="out")
    page = visit(refused(write("t.csv", "n\n1\n"), "out").report)
    for text in "GONE", "schema_change":
        page.fill("#search", text)
        assert page.locator(".finding:visible").count() == 1
        assert page.locator(".panel:visible").count() == 0
    assert page.inner_text(".finding p code") == "--accept schema_change"
    page.fill("#search", "nonesuch")
    assert page.inner_text("#matches") == "No feature or finding matches that."
    page.click("nav >> text=Inputs")
    assert page.locator(".panel:visible").count() == 1


def test_nothing_is_cut_off_on_a_desktop_or_a_phone(visit):
    long = "a_very_long_name/" * 5
    rows = "".join(
        f"{n * 7**21 % 10**18},{-n * 1.234567e14},{n}e-9,{long}{n % 30},"
        f"2026-01-{n % 28 + 1:02} 12:30:45\n"
        for n in range(300)
    )
    source = write(f"{long}t.csv", f"big,wide,tiny,{long}y,when\n{rows}" + "ragged\n" * 200)
    options = {"target": f"{long}y", "splits": "train=0.5,validation=0.25,test=0.25"}
    pages = [
        refused(source, **options).report,
        page_of(build(source, "out", max_rejects=1, **options)),
    ]
    pages.append(finish(start(source, "out", max_rejects=1, check=True, **options)).report)
    pages.append(page_of(build(annotated.voc())))
    nights.days(30)
    nights.day(31, scale=100)
    pages.append(page_of(build("in")))
    for path in pages:
        assert cut_off(visit(path)) == []
    assert "light-dark" not in Path(path).read_text()
