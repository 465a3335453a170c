"""Comparing and searching, and what the address keeps of them."""

import json

import networkx as nx
import pytest
from playwright.sync_api import expect

from tests.graphs import PATH_ABA, TRIANGLE_ABA
from tests.page.actions import (
    PHONE,
    add_filter,
    address,
    button,
    drop,
    expect_no_sideways_scrolling,
    field,
    go_to,
    result_title,
    score,
    state_of,
    titles,
)

ASPIRIN = "CC(=O)Oc1ccccc1C(=O)O"
PASTED = {
    "edges": "a b\nb c",
    "a table": "source,target\na,b\nb,c",
    "DOT": "graph G {\n a -- b -- c\n}",
    "GML": "graph [ node [ id 0 ] node [ id 1 ] node [ id 2 ]\n"
    "edge [ source 0 target 1 ] edge [ source 1 target 2 ] ]",
    "GraphML": "\n".join(nx.generate_graphml(nx.path_graph(3))),
    "GEXF": "\n".join(nx.generate_gexf(nx.path_graph(3))),
    "Pajek": "\n".join(nx.generate_pajek(nx.path_graph(3))),
    "a matrix": "0 1 0\n1 0 1\n0 1 0",
}


def similarity(server, a, b, **choice):
    a, b = ({"smiles": each} if isinstance(each, str) else each for each in (a, b))
    return f"{server.post('/similarity', a=a, b=b, **choice)['similarity']:.3f}"


@pytest.mark.firefox
def test_a_link_a_reload_and_back_give_the_same_comparison(visit, download, server):
    page = visit(server, "/#compare?a=CCO&b=CCCO&method=wl")
    first = similarity(server, "CCO", "CCCO", method="wl")
    expect(score(page)).to_have_text(first)
    expect(field(page, "b")).to_have_value("CCCO")

    field(page, "method").select_option("edit_distance")
    expect(page.locator(".headline")).to_have_text("0.250 similarity, edit distance 3")
    page.reload()
    why = server.post("/explain", a={"smiles": "CCO"}, b={"smiles": "CCCO"}, method="edit_distance")
    edits = [edit["description"] for edit in why["edits"]]
    expect(page.locator(".reasons button")).to_have_text(edits)
    expect(page.locator(".legend").last).to_contain_text("inserted")
    assert [row["description"] for row in download(page) if row["kind"] == "edit"] == edits

    page.go_back()
    expect(score(page)).to_have_text(first)
    expect(field(page, "method")).to_have_value("wl")
    page.evaluate("location.hash = 'compare?a=C[N+](C)(C)C&b=CC#N'")
    expect(score(page)).to_have_text(similarity(server, "C[N+](C)(C)C", "CC#N"))


def test_examples_and_other_methods_have_the_services_scores(visit, server):
    page = visit(server)
    expect(page.locator(".pair h3")).to_have_text(["caffeine", "theobromine"])
    for example in page.locator(".examples button").all():
        example.click()
        expect(example).to_have_attribute("aria-pressed", "true")
        total = float(score(page).text_content())
        parts = map(float, page.locator(".reasons .value").all_text_contents())
        assert sum(parts) == pytest.approx(total, abs=0.006)

    page.goto(server.url + address("compare", a=PATH_ABA, b=TRIANGLE_ABA))
    expect(page.locator(".pair .note").first).to_have_text("3 nodes, 2 edges")
    expect(page.locator(".other-scores .bar")).to_have_count(6)
    for row in page.locator(".other-scores .bar").all():
        method = row.locator("small").text_content()
        wanted = similarity(server, PATH_ABA, TRIANGLE_ABA, method=method)
        expect(row.locator(".value")).to_have_text(wanted)


def test_text_is_read_in_the_format_that_it_has(visit, server):
    page = visit(server, address("compare", b={"edges": [[0, 1], [1, 2]]}))
    for kind, text in PASTED.items():
        field(page, "a").fill(text)
        button(page, "Compare").click()
        expect(page.locator(".headline, .error"), kind).to_have_text("1.000 similarity")


def test_each_graph_has_its_own_key_of_labels(visit, server):
    def molecule(key):
        nodes = [{"id": at, key: element} for at, element in enumerate("CCO")]
        return {"nodes": nodes, "links": [{"source": 0, "target": 1}, {"source": 1, "target": 2}]}

    page = visit(server, address("compare", a=molecule("element"), b=molecule("symbol")))
    expect(page.locator(".warning").first).to_contain_text("“Node labels” under “Reading options”")
    for options in page.get_by_text("Reading options", exact=True).all():
        options.click()
    field(page, "a_node_label").fill("element")
    field(page, "b_node_label").fill("symbol")
    page.keyboard.press("Enter")
    expect(score(page)).to_have_text("1.000")
    expect(page.locator(".warning")).to_have_count(0)
    expect(page.locator(".reasons")).to_contain_text("the label of O")


def test_a_file_too_large_for_a_link_outlasts_a_reload_and_is_asked_for_elsewhere(visit, server):
    page = visit(server)
    text = json.dumps({"id": "long" * 10, "edges": [[0, 1]], "metadata": {"note": "x" * 50_000}})
    for side in ("Graph A", "Graph B"):
        drop(page.get_by_role("group", name=side), {"large.json": text})
        expect(page.get_by_role("group", name=side)).to_contain_text("large.json")
    page.reload()
    expect(score(page)).to_have_text("1.000")
    assert len(page.url) < 300

    other_tab = visit(server, page.url.removeprefix(server.url))
    expect(other_tab.locator(".warning")).to_contain_text("too large for this link")
    expect(score(other_tab)).to_have_count(0)


def test_nothing_typed_is_lost(visit, server, drugs):
    server.upsert(f"{drugs}-other", [{"id": "ethanol", "smiles": "CCO"}])
    page = visit(server, address("compare", collection=drugs))
    field(page, "a").fill("CCN")
    page.reload()
    expect(field(page, "a")).to_have_value("CCN")
    field(page, "b").fill("CCCN")
    button(page, "Control flow").click()
    expect(page.locator(".pair h3").first).to_have_text("sum")

    go_to(page, "Search")
    field(page, "query").fill(ASPIRIN)
    button(page, "Search").click()
    titles(page).first.click()
    expect(score(page)).to_have_text("1.000")
    page.go_back()
    expect(page.locator(".sheet")).to_be_hidden()
    page.select_option("#collection", f"{drugs}-other")
    expect(titles(page)).to_have_text(["ethanol"])
    expect(field(page, "query")).to_have_value(ASPIRIN)

    go_to(page, "Compare")
    button(page, "Compare").click()
    expect(page.locator(".pair h3")).to_have_text(["CCN", "CCCN"])
    go_to(page, "Search")
    page.reload()
    expect(titles(page)).to_have_text(["ethanol"])


def test_a_search_obeys_its_filter_and_finds_a_pasted_twin(visit, download, server, drugs):
    page = visit(server, address("search", collection=drugs))
    button(page, "Pick a stored graph…").click()
    page.get_by_label("Its name").fill("aspirin")
    page.keyboard.press("Enter")
    expect(titles(page).first).to_have_text("ketoprofen")

    add_filter(page, "target", "is", "xanthine")
    add_filter(page, "target", "is", "beta blocker")
    add_filter(page, "mass", "is below", "250")
    add_filter(page, "mass", "is not", "180.20")
    button(page, "Search").click()
    expect(titles(page)).to_have_count(3)
    page.reload()
    expect(page.locator(".conditions .row")).to_have_count(4)
    button(page, "Search").click()
    where = {"target": ["xanthine", "beta blocker"], "mass": {"lt": 250, "ne": 180.2}}
    found = server.post("/search", collection=drugs, graphs=[{"smiles": ASPIRIN}], filter=where)
    (hits,) = found["results"]
    expect(titles(page)).to_have_text([hit["id"] for hit in hits])
    saved = [(row["id"], float(row["similarity"]), float(row["mass"])) for row in download(page)]
    assert saved == [(hit["id"], hit["similarity"], hit["metadata"]["mass"]) for hit in hits]

    twin = {"id": "aspirin", "smiles": ASPIRIN}
    page.goto(server.url + address("search", collection=drugs, query=twin))
    expect(titles(page).first).to_have_text("aspirin")
    field(page, "query").fill(f"CCO\n{ASPIRIN}")
    button(page, "Search").click()
    expect(result_title(page)).to_have_text("Most like any of 2 query graphs")
    titles(page).first.click()
    expect(score(page)).to_have_text("1.000")


def test_an_opened_hit_keeps_its_score_and_the_menu_offers_what_can_search(visit, server, name):
    server.upsert(name, [PATH_ABA | {"id": "path"}, TRIANGLE_ABA | {"id": "triangle"}])
    path = address("search", collection=name, query_id="path", method="wegl")
    page = visit(server, path, refusals=[422])
    button(page, "Let it learn").click()
    expect(titles(page)).to_have_text(["triangle"])
    for method in ("shortest_path", "wl", f"model:{name}-wegl-1"):
        field(page, "method").select_option(method)
        shown = page.locator(".cards .score").text_content()
        page.locator(".graph-card").press("Enter")
        expect(score(page)).to_have_text(shown)
        expect(button(page, "Close")).to_be_focused()
        page.keyboard.press("Escape")
        expect(page.locator(".graph-card")).to_be_focused()

    def offered():
        values = "options => options.map(option => option.value)"
        every = field(page, "method").locator("option").evaluate_all(values)
        return {value for value in every if not value.startswith(("{", "model:"))}

    methods = {each["name"] for each in server.call("GET", "/methods")["methods"]}
    left_out = methods - offered()
    assert len(left_out) == 6
    for method in left_out:
        body = {"collection": name, "graphs": [PATH_ABA], "method": method}
        assert server.post("/search", **body, status=422)["code"] == "not_fitted"
    go_to(page, "Compare")
    field(page, "a").wait_for()
    assert offered() == methods


@pytest.mark.firefox
def test_patterns_are_found_as_smiles_and_as_smarts(visit, download, server, drugs):
    def matches(**pattern):
        found = server.post("/match", collection=drugs, pattern=pattern)["matches"]
        return [match["id"] for match in found]

    page = visit(server, address("match", collection=drugs, pattern="c1ccccc1"), refusals=[422])
    everything = matches(smiles="c1ccccc1")
    expect(titles(page)).to_have_text(everything[:24])
    button(page, "Next page").click()
    expect(titles(page)).to_have_text(everything[24:])
    assert [row["id"] for row in download(page)] == everything

    field(page, "pattern").fill("[OX2H]C=O")
    button(page, "Find").click()
    expect(page.get_by_role("alert")).to_contain_text("If it is a SMARTS, choose that")
    field(page, "notation").select_option("smarts")
    expect(titles(page)).to_have_text(matches(smarts="[OX2H]C=O"))
    titles(page).first.click()
    expect(page.locator(".sheet .bands path")).to_have_count(2)
    assert state_of(page)["open"] == "aspirin"


def test_on_a_phone_scores_errors_and_highlights_come_into_sight(visit, server):
    page = visit(server, refusals=[422], viewport=PHONE | {"height": 560})
    field(page, "a").fill(ASPIRIN)
    field(page, "b").fill("CC(O")
    button(page, "Compare").click()
    expect(page.get_by_role("alert")).to_contain_text("Graph B: the text, line 1: 'CC(O' is not")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=0.9)
    field(page, "b").fill("Oc1ccccc1C(=O)O")
    button(page, "Compare").click()
    expect(score(page)).to_be_in_viewport(ratio=0.9)
    page.locator(".reasons button").last.click()
    for figure in page.locator("figure").all():
        expect(figure.locator(".lit").first).to_be_in_viewport()
    expect_no_sideways_scrolling(page)

    field(page, "b").fill(json.dumps({"edges": [[0, 1], [0, 7]], "num_nodes": 2}))
    button(page, "Compare").click()
    expect(page.get_by_role("alert")).to_contain_text("Graph B, edge 2: node 7 is not in the graph")
