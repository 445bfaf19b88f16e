import html.parser
from pathlib import Path

import numpy as np
import pytest

from tests.harness import build, image_bytes, noise, report, table, write


def statistics(dataset):
    return {feature["name"]: feature["splits"]["train"] for feature in report(dataset)["features"]}


@pytest.mark.parametrize("chunk_bytes", [300, 1 << 20])
def test_statistics_match_numpys(chunk_bytes):
    values = np.random.default_rng(0).normal(1e9, 3, 500)
    lines = [
        f"{value},{'ab'[n % 5 == 0]},{n % 3 if n % 50 else ''}" for n, value in enumerate(values)
    ]
    found = statistics(
        table("\n".join(["x,s,k", *lines, "nan,a,0", "inf,a,0"]), chunk_bytes=chunk_bytes)
    )
    figures = {"min": values.min(), "max": values.max(), "mean": values.mean(), "std": values.std()}
    assert {key: found["x"]["measures"]["value"][key] for key in figures} == pytest.approx(figures)
    assert found["s"]["top"] == [{"value": "a", "count": 402}, {"value": "b", "count": 100}]
    assert (found["k"]["count"], found["k"]["missing"], found["k"]["distinct"]) == (492, 10, 3)


def test_images_and_classes_are_measured():
    for n, label in enumerate("aab"):
        write(f"in/{label}/{n}.png", image_bytes(noise(2 + n, 7)))
    found = statistics(build("in"))
    assert [found["image"]["measures"]["height"][key] for key in ("min", "mean", "max")] == [
        2,
        3,
        4,
    ]
    assert found["label"]["top"] == [{"value": "a", "count": 2}, {"value": "b", "count": 1}]


def test_a_users_text_stays_text_on_the_page():
    odd = "</script><img src=x onerror=alert(1)>{{7*7}}"
    text = f"{odd},n\n{odd},1\n{odd},2\n{odd},3\n{odd},{odd}\n"
    dataset = table(text, "<img src=y>.csv", output="<img src=z>", target=odd)
    tags, words = [], []
    parser = html.parser.HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), words.append
    parser.feed(Path(dataset.path, "report.html").read_text())
    assert "img" not in tags and tags.count("script") == 1
    assert "".join(words).count(odd) >= 4 and "<img src=y>.csv" in "".join(words)
