"""The figures, each put on an empty page."""

from xml.etree import ElementTree

import networkx as nx
import pytest
from playwright.sync_api import expect

_MOUNT = """async ([kind, given]) => {
    const { html } = await import("./static/dom.js");
    const made = (await import("./static/drawing/figures.js"))[kind](...given);
    const sheet = html("link", { rel: "stylesheet", href: "static/drawing/drawing.css" });
    await new Promise((loaded) => document.head.append(Object.assign(sheet, { onload: loaded })));
    document.body.replaceChildren(...(made.figures ?? [made]));
}"""


@pytest.fixture
def mount(visit, server):
    page = visit(server, "/#none")
    page.wait_for_load_state("networkidle")

    def mounted(kind, *given):
        page.evaluate(_MOUNT, [kind, list(given)])
        return page

    return mounted


def drawings(server, *graphs):
    return server.post("/layout", graphs=list(graphs), max_nodes=3000)["drawings"]


def test_an_edit_script_is_drawn_and_a_tapped_atom_lights_its_partner(mount, server):
    a, b = {"smiles": "CCO"}, {"smiles": "OCCCl"}
    answer = server.post("/explain", a=a, b=b, method="edit_distance")
    page = mount("pairFigures", drawings(server, a, b), answer)
    first, second = page.locator("figure").all()
    expect(first.locator(".legend li")).to_have_text(["relabelled"])
    expect(second.locator(".legend li")).to_have_text(["relabelled", "inserted"])
    expect(second.locator(".bands path")).to_have_count(1)
    expect(first.locator("svg text")).to_have_text(["#0"])
    first.locator(".node").nth(2).click()
    expect(first.locator("figcaption")).to_have_text("Atom 2: OH")
    expect(second.locator(".node.lit")).to_have_text(["Atom 0: OH"])


def test_a_directed_graph_runs_downwards_with_its_names(mount, server):
    names = ["entry", "<b>test</b>", "body", "exit"]
    graph = {"directed": True, "node_ids": names, "edges": [[0, 1], [1, 2], [2, 1], [2, 3]]}
    page = mount("graphFigure", *drawings(server, graph))
    heights = [page.get_by_text(name, exact=True).bounding_box()["y"] for name in names]
    assert heights == sorted(set(heights))


def test_parallel_edges_and_bond_orders_show_in_a_thumbnail(mount, server):
    graph = {"multigraph": True, "edges": [[0, 1], [1, 0], [1, 2]]}
    (drawing,) = drawings(server, graph | {"edge_labels": [None, None, "triple"]})
    page = mount("graphFigure", drawing, {"thumbnail": True})
    _, *lines = page.locator(".edges path").get_attribute("d").split("M")
    assert len(set(lines)) == 5


def test_a_large_graph_is_drawn_whole_and_zooms_by_keyboard(mount, server):
    page = mount("graphFigure", *drawings(server, {"edges": list(nx.path_graph(1000).edges)}))
    expect(page.locator(".node")).to_have_count(1000)
    before = page.locator(".drawing").bounding_box()["width"]
    for key in "++":
        page.locator(".viewport").press(key)
    after = page.locator(".drawing").bounding_box()["width"]
    assert after == pytest.approx(2.25 * before, rel=0.05)  # less a scroll bar
    page.locator(".viewport").press("ArrowLeft")
    expect(page.locator("figcaption")).to_have_text("Node 999")
    expect(page.locator(".node.lit")).to_be_in_viewport()


def test_a_map_has_a_titled_legend_in_order_which_is_saved_with_it(mount, save):
    points = [{"id": at, "x": at / 24, "y": at % 2, "target": 12 - at % 12} for at in range(24)]
    page = mount("mapFigure", points, {"legendTitle": "family"})
    classes = [str(number) for number in range(1, 13)]
    expect(page.locator(".legend strong, .legend li")).to_have_text(["family", *classes])
    saved = ElementTree.fromstring(save(page.get_by_label("Save as SVG")))
    assert [text.text for text in saved.iterfind(".//{*}text")] == ["family", *classes]
    assert len({circle.get("fill") for circle in saved.iterfind(".//{*}circle")}) == 12
