"""The page, in Chromium, against real servers."""

import json
import re

import networkx as nx
import pytest
from playwright.sync_api import expect

from tests.graphs import PATH_ABA, TRIANGLE_ABA
from tests.servers import Graphkin

HOSTILE = "<img src=x onerror=alert(1)>"


def go_to(page, view):
    page.get_by_role("link", name=view).click()


def paste(page, card, graph):
    if not page.locator(f"{card} textarea").is_visible():
        page.click(f"{card} summary")
    page.fill(f"{card} textarea", graph if isinstance(graph, str) else json.dumps(graph))
    page.click(f"{card} button")


def drop(page, target, file_name, text):
    make = """([name, text]) => {
        const data = new DataTransfer();
        data.items.add(new File([text], name));
        return data;
    }"""
    data = page.evaluate_handle(make, [file_name, text])
    page.dispatch_event(target, "drop", {"dataTransfer": data})


def hues(page, card):
    read = "nodes => nodes.map(node => node.style.getPropertyValue('--hue'))"
    return page.locator(f"{card} .node").evaluate_all(read)


def expect_no_sideways_scrolling(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def test_a_first_visit_with_a_key_on_a_phone_goes_from_nothing_to_a_model(visit, tmp_path):
    with Graphkin(tmp_path, api_key="open sesame") as server:
        page = visit(server, "/#search", refusals=[401])
        page.set_viewport_size({"width": 360, "height": 740})
        for key, reason in (("wrong", "no bearer key"), ("open sesame", "not one of")):
            expect(page.locator("#key-reason")).to_contain_text(reason)
            page.fill("#key", key)
            page.keyboard.press("Enter")
        page.click("#load-example")
        expect(page.locator("#neighbours svg")).to_have_count(12)
        expect_no_sideways_scrolling(page)

        go_to(page, "Map")
        expect(page.locator("#plot circle")).to_have_count(72)
        expect(page.locator("#legend li")).to_have_text(["acid", "alcohol", "amine", "ketone"])
        expect_no_sideways_scrolling(page)
        page.locator("#plot svg").press("ArrowRight")
        picked = page.locator("#plot .lit").text_content()
        expect(page.locator("#picked h2")).to_have_text(picked)
        page.get_by_role("button", name="Find its neighbours").press("Enter")
        expect(page.locator("#query h2")).to_have_text(picked)

        nearest = page.locator("#neighbours button").first
        nearest.wait_for()
        name, score = nearest.locator("b").all_text_contents()
        nearest.press("Enter")
        expect(page.locator("#side-b h2")).to_have_text(name)
        expect(page.locator("#score")).to_have_text(score)
        expect_no_sideways_scrolling(page)

        go_to(page, "Fit")
        expect(page.locator("#model-name")).to_have_value("compounds-1")
        page.click("#fit-button")
        page.click("#cancel")
        expect(page.locator("#fit-status")).to_have_text("The fit was cancelled.")
        page.select_option("#recipe", "Weigh three kernels")
        page.click("#fit-button")
        expect(page.locator("#progress")).to_be_visible()
        expect(page.locator("#reports h2")).to_have_text("compounds-1")
        expect_no_sideways_scrolling(page)
        headers = {"Authorization": "Bearer open sesame"}
        report = server.call("GET", "/models/compounds-1", headers=headers)["report"]
        weights = sorted((each["weight"] for each in report["kernel_weights"]), reverse=True)
        shown = list(map(float, page.locator("#reports .value").all_text_contents()))
        assert shown == pytest.approx([*report["scores"].values(), *weights], abs=1e-3)


def test_every_example_and_method_is_explained(visit, server):
    page = visit(server)
    for menu in ("#example", "#compare-method"):
        for option in page.locator(f"{menu} option:not([hidden])").all_text_contents():
            page.select_option(menu, option)
            expect(page.locator("#score")).to_have_text(re.compile(r"\d\.\d{3}"))
            parts = map(float, page.locator("#substructures .value").all_text_contents())
            assert sum(parts) == pytest.approx(float(page.text_content("#score")), abs=0.006)


def test_pasted_graphs_get_the_services_scores_and_matched_colours(visit, server):
    page = visit(server, refusals=[422])
    expect(page.locator("#compare-method")).to_have_value(server.call("GET", "/methods")["default"])
    b = TRIANGLE_ABA | {"id": "b", "node_labels": ["b", "x", "a"]}
    paste(page, "#side-a", PATH_ABA)
    paste(page, "#side-b", b)
    expect(page.locator("#side-b h2")).to_have_text("b")
    ours, theirs = hues(page, "#side-a"), hues(page, "#side-b")
    assert theirs == [ours[1], "", ours[0]]
    assert len(set(ours)) == 3

    expect(page.locator("#scores .bar")).to_have_count(7)
    for row in page.locator("#scores .bar").all():
        method = row.locator("code").text_content()
        score = server.post("/similarity", a=PATH_ABA, b=b, method=method)["similarity"]
        assert float(row.locator(".value").text_content()) == pytest.approx(score, abs=1e-3)
    page.locator("#substructures button", has_text="2 vs 1").press("Enter")
    expect(page.locator(".lit text")).to_have_text(["a", "a", "a"])

    wrong = {"edges": [[0, 7]], "num_nodes": 2}
    paste(page, "#side-a", wrong)
    detail = server.post("/explain", a=wrong, b=b, status=422)["detail"]
    expect(page.get_by_role("alert")).to_have_text(detail)
    expect(page.locator("#score")).to_be_empty()
    paste(page, "#side-a", '{"edges": [')
    expect(page.get_by_role("alert")).to_contain_text("Graph A is not one JSON object")


def test_labels_ids_and_targets_stay_text(visit, server, name):
    long_id = 2**63 + 1
    graphs = [
        {
            "id": graph_id,
            "target": HOSTILE,
            "nodes": [{"id": HOSTILE, "kind": "<b>"}, {"id": long_id, "kind": HOSTILE}],
            "links": [{"source": HOSTILE, "target": long_id, "label": "<i>"}],
        }
        for graph_id in (long_id, HOSTILE)
    ]
    page = visit(server, "/#search")
    drop(page, "body", f"{name}.ndjson", "\ufeff" + "\r\n".join(map(json.dumps, graphs)))
    page.fill("#add-label-key", "kind")
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.locator("#query h2")).to_have_text(HOSTILE)
    page.locator("#neighbours button", has_text=str(long_id)).click()
    expect(page.locator("#side-b h2")).to_have_text(str(long_id))
    expect(page.locator("#substructures")).to_contain_text("<b>([<i>] <img src=x")
    expect(page.locator("#pairs")).to_contain_text(f"{long_id} ↔ {long_id}")
    go_to(page, "Map")
    expect(page.locator("#legend")).to_have_text(HOSTILE)
    expect(page.locator("main img, main i")).to_have_count(0)
    assert "default-src 'self'" in server.http.get("/").headers["Content-Security-Policy"]


def test_each_shape_of_json_file_can_be_added(visit, server, name):
    page, both = visit(server, "/#fit"), [PATH_ABA, TRIANGLE_ABA]
    shapes = {"list": (both, 2), "body": ({"graphs": both}, 2), "one": (PATH_ABA, 1)}
    for shape, (content, count) in shapes.items():
        drop(page, "body", f"{name} {shape}.json", json.dumps(content, indent=2))
        page.get_by_role("button", name="Add", exact=True).click()
        expect(page.locator("#collection")).to_have_value(f"{name}-{shape}")
        assert server.call("GET", f"/collections/{name}-{shape}")["count"] == count


def test_only_a_part_of_a_large_dropped_graph_is_drawn(visit, server):
    page = visit(server)
    text = json.dumps({"edges": list(nx.balanced_tree(3, 9).edges)})
    for card in ("#side-a", "#side-b"):
        drop(page, card, "tree.json", text)
    expect(page.locator("#score")).to_have_text("1.000")
    expect(page.locator("#side-b .caption")).to_contain_text("150 of 29,524 nodes")
    expect(page.locator("#side-b .node")).to_have_count(150)
    expect(page.locator("#side-b textarea")).to_have_value("")


def test_the_api_docs_need_no_other_site(visit, server):
    expect(visit(server, "/docs").locator('[data-path="/explain"]')).to_be_visible()
