"""Bringing graphs in, looking at them in groups, and deleting them."""

import json

from playwright.sync_api import expect

from tests.graphs import PATH_ABA, TRIANGLE_ABA
from tests.page.actions import (
    add_filter,
    address,
    answer,
    button,
    drop,
    field,
    go_to,
    result_title,
    score,
    state_of,
    titles,
)

HOSTILE = "<img src=x onerror=alert(1)>"


def store_as(page, name):
    field(page, "into").fill(name)
    button(page, "Add the graphs").click()


def stored(server, name):
    return {g["id"]: g for g in server.call("GET", f"/collections/{name}/graphs")["graphs"]}


def lines(graphs):
    return "\r\n".join(map(json.dumps, graphs))


def test_a_tables_target_is_chosen_from_its_preview(visit, server, name, tmp_path):
    path = tmp_path / "my assay.csv"
    path.write_text("name;structure;pIC50\nethanol;CCO;4,5\nphenol;Oc1ccccc1;6,25\n", "utf-8-sig")
    page = visit(server, "/#add", refusals=[422])
    page.set_input_files("input[type=file]", path)
    expect(page.get_by_role("alert")).to_contain_text("under “Reading options”")
    page.get_by_text("Reading options", exact=True).click()
    field(page, "input_smiles_column").fill("structure")
    page.keyboard.press("Enter")
    field(page, "target_column").select_option("pIC50")
    page.reload()
    expect(page.locator("td:nth-child(2)")).to_have_text(["4.5", "6.25"])
    expect(field(page, "into")).to_have_value("my-assay")

    store_as(page, "my assay")
    expect(page.get_by_role("alert")).to_contain_text("no spaces. Try “my-assay”.")
    store_as(page, name)
    expect(result_title(page)).to_have_text(f"2 graphs in {name}")
    assert [graph["target"] for graph in stored(server, name).values()] == [4.5, 6.25]


def test_all_dropped_files_are_stored_and_nothing_is_replaced_unasked(visit, server, name):
    page = visit(server, refusals=[422])
    files = {
        "één.json": json.dumps([PATH_ABA | {"id": "one"}]),
        "two.dot": "digraph two { a -> b }",
        "town nodes.csv": "id,kind\na,shop\nb,home\nc,home",
        "town edges.csv": "source,target\na,b",
    }
    drop(page.locator("body"), files)
    store_as(page, name)
    expect(page.locator(".success")).to_have_text(f"Added 3 graphs to {name}.")
    assert stored(server, name).keys() == {"one", "two", "town"}

    drop(page.locator("body"), {"new.json": json.dumps(TRIANGLE_ABA | {"id": "one"})})
    store_as(page, name)
    answer(page, "Replace stored graphs?", "Cancel")
    expect(page.locator("form[aria-busy]")).to_have_count(0)
    assert len(stored(server, name)["one"]["edges"]) == 2
    store_as(page, name)
    answer(page, "Replace stored graphs?", "Replace")
    expect(page.locator(".success")).to_contain_text("Replaced 1.")
    assert len(stored(server, name)["one"]["edges"]) == 3


def test_a_failed_upload_is_told_even_after_leaving_and_makes_no_collection(visit, server, name):
    page = visit(server, "/#add", refusals=[422])
    drop(page.locator("body"), {"none.json": "[]"})
    expect(page.get_by_role("alert")).to_contain_text("none.json: holds no graphs")
    expect(button(page, "Add the graphs")).to_have_count(0)

    graphs = [PATH_ABA | {"id": at} for at in range(60)] + [{"edges": [[0, 7]], "num_nodes": 2}]
    drop(page.locator("body"), {"late.ndjson": lines(graphs)})
    held = []
    page.route(f"**/collections/{name}/graphs?*", lambda route: held.append(route))
    with page.expect_request(lambda request: request.method == "PUT"):
        store_as(page, name)
    go_to(page, "Compare")
    held[0].continue_()
    expect(page.get_by_role("alert")).to_contain_text(
        f"Nothing was added to {name}. Graph 61, edge 1: node 7 is not in the graph"
    )
    server.call("GET", f"/collections/{name}", status=404)


def test_users_text_stays_text_on_the_page_and_in_a_spreadsheet(visit, download, server, name):
    long_id = 2**63 + 1
    metadata = {"=key": '=1+1,"é"\n', "id": "@sum", "below": -1.5, "sign": "-1.5"}
    nodes = [{"id": HOSTILE, "kind": "<b>"}, {"id": long_id, "kind": HOSTILE}]
    links = [{"source": HOSTILE, "target": long_id, "label": "<i>"}]
    graphs = [
        {"id": each, "target": HOSTILE, "nodes": nodes, "links": links, "metadata": metadata}
        for each in (long_id, f"{HOSTILE}/?#%")
    ]
    page = visit(server, address("add", input_node_label="kind"))
    field(page, "input").wait_for()
    drop(page.locator("body"), {"odd.ndjson": "\ufeff" + lines(graphs)})
    store_as(page, name)
    expect(result_title(page)).to_have_text(f"2 graphs in {name}")
    assert download(page)[0] == {
        **{"id": str(long_id), "target": HOSTILE, "'=key": '\'=1+1,"é"\n'},
        **{"metadata.id": "'@sum", "below": "-1.5", "sign": "'-1.5"},
    }
    titles(page).last.click()
    page.get_by_role("link", name="Find similar graphs").click()
    expect(result_title(page)).to_have_text(f"Most like {HOSTILE}/?#%")
    titles(page).click()
    expect(page.locator(".pair h3").last).to_have_text(str(long_id))
    expect(page.locator(".reasons")).to_contain_text("<img src=x")
    expect(page.locator("main img, main i")).to_have_count(0)
    assert "default-src 'self'" in server.http.get("/").headers["Content-Security-Policy"]


def test_deleting_asks_first_and_takes_only_what_it_names(visit, server, drugs):
    page = visit(server, address("graphs", collection=drugs, open="aspirin"))
    button(page, "Delete aspirin…").click()
    page.keyboard.press("Enter")  # Cancel has the focus
    expect(page.locator("[aria-busy]")).to_have_count(0)
    assert "aspirin" in stored(server, drugs)
    button(page, "Delete aspirin…").click()
    answer(page, "Delete aspirin?", "Delete")
    expect(result_title(page)).to_have_text(f"29 graphs in {drugs}")

    add_filter(page, "target", "is", "xanthine")
    button(page, "Apply").click()
    button(page, "Delete these graphs…").click()
    answer(page, "Delete 5 graphs?", "Delete")
    expect(result_title(page)).to_have_text(f"24 graphs in {drugs}")
    assert "xanthine" not in {graph["target"] for graph in stored(server, drugs).values()}

    button(page, "Delete the collection…").click()
    answer(page, f"Delete the collection {drugs}?", "Delete")
    expect(page.locator(".success").last).to_have_text(f"Deleted the collection {drugs}.")
    server.call("GET", f"/collections/{drugs}", status=404)


def test_a_delete_takes_no_more_graphs_than_were_confirmed(visit, server, drugs):
    xanthines = address("graphs", collection=drugs, filter={"target": "xanthine"})
    page = visit(server, xanthines, refusals=[422])
    button(page, "Delete these graphs…").click()
    page.get_by_role("alertdialog").wait_for()
    server.upsert(drugs, [{"id": "late", "smiles": "CCO", "target": "xanthine"}])
    answer(page, "Delete 5 graphs?", "Delete")
    expect(page.get_by_role("alert")).to_contain_text("The collection has changed: 6 graphs match")
    assert len(stored(server, drugs)) == 31


def test_a_link_to_a_page_that_is_gone_shows_the_first(visit, server, drugs):
    page = visit(server, address("graphs", collection=drugs, cursor="gone"), refusals=[422])
    expect(result_title(page)).to_have_text(f"30 graphs in {drugs}")
    assert "cursor" not in state_of(page)


def test_duplicates_are_shown_in_pairs_and_one_can_be_deleted(visit, download, server, drugs):
    server.upsert(drugs, [{"id": "copy", "smiles": "OC(=O)c1ccccc1OC(C)=O"}])
    page = visit(server, address("duplicates", collection=drugs), refusals=[404])
    button(page, "Find duplicates").click()
    rows = download(page)
    path = f"/collections/{drugs}/duplicates/{state_of(page)['job']}/pairs"
    pairs = server.call("GET", path)["pairs"]
    assert [(row["a"], row["b"]) for row in rows] == [(pair["a"], pair["b"]) for pair in pairs]
    titles(page).nth(1).click()
    expect(score(page)).to_have_text(f"{pairs[1]['similarity']:.3f}")
    button(page, "Close").click()

    field(page, "identical").select_option(label="Identical graphs only")
    button(page, "Find duplicates").click()
    expect(titles(page)).to_have_text(["aspirin · copy"])
    titles(page).click()
    button(page, "Delete copy…").click()
    answer(page, "Delete copy?", "Delete")
    expect(page.locator(".both .gone")).to_have_count(1)
    assert len(stored(server, drugs)) == 30


def test_clusters_colour_the_map_and_picks_are_listed(visit, download, server, drugs):
    def result():
        return server.call("GET", f"/jobs/{state_of(page)['job']}")["result"]

    page = visit(server, address("clusters", collection=drugs, min_similarity="0.3"))
    field(page, "write_to").fill("cluster")
    button(page, "Find clusters").click()
    saved = {row["id"]: int(row["cluster"]) for row in download(page)}
    assert saved == {key: g["metadata"]["cluster"] for key, g in stored(server, drugs).items()}
    count = result()["clusters"]
    button(page, "Show all").first.click()
    expect(titles(page)).to_have_count(result()["largest"])

    button(page, "Find clusters").click()
    answer(page, "Replace the column cluster?", "Cancel")

    page.get_by_role("link", name="See them on the map").click()
    expect(page.locator(".legend li")).to_have_text([str(number) for number in range(count)])
    page.get_by_role("application").press("ArrowRight")
    picked = page.locator(".picked h2").text_content()
    page.reload()
    expect(page.locator(".picked h2")).to_have_text(picked)
    expect(page.locator(".dot.lit")).to_contain_text(picked)
    assert {row["id"] for row in download(page)} == saved.keys()

    for view, verb in (("Varied set", "Pick a varied set"), ("Outliers", "Find unusual graphs")):
        go_to(page, view)
        field(page, "k").press("ControlOrMeta+a")  # in Firefox, `fill` adds to a number
        page.keyboard.type("3")
        button(page, verb).click()
        expect(result_title(page)).to_have_text("3 of 30 graphs")
        assert page.evaluate("document.activeElement.textContent") == verb
        expect(titles(page)).to_have_text(result()["ids"])


def test_the_api_docs_need_no_other_site(visit, server):
    expect(visit(server, "/docs").locator('[data-path="/explain"]')).to_be_visible()
