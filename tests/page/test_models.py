"""Fitting and predicting, and the page on a service that has a key, two workers or an outage."""

import os
from contextlib import suppress

import psutil
import pytest
from playwright.sync_api import expect

from tests.page.actions import (
    PHONE,
    address,
    answer,
    button,
    expect_no_sideways_scrolling,
    field,
    go_to,
    result_title,
    state_of,
    titles,
)
from tests.servers import Graphkin, wait_until

NEW = {"nadolol": "CC(C)(C)NCC(O)COc1cccc2CC(O)C(O)Cc12", "salt": "[Na+].[Cl-]"}
NEW_AS_TEXT = "\n".join(f"{smiles} {name}" for name, smiles in NEW.items())
NEW_GRAPHS = [{"smiles": smiles} for smiles in NEW.values()]


def fit(page, name, *targets):
    for box in page.locator(".choices input").all() if targets else ():
        box.set_checked(box.get_attribute("value") in targets)
    field(page, "effort").select_option("quick")
    field(page, "name").fill(name)
    button(page, "Fit a model").click()


def predict(page):
    page.get_by_role("link", name="Predict with it").first.click()
    field(page, "input").fill(NEW_AS_TEXT)
    button(page, "Predict").click()
    expect(titles(page)).to_have_text(list(NEW))


def test_a_first_visit_by_phone_to_two_workers_with_a_key(visit, download, tmp_path, durable_redis):
    settings = {"store_url": durable_redis.url, "api_key": "open sesame", "read_key": "look"}
    with Graphkin(tmp_path, "--workers", "2", **settings) as server:
        server.http.headers["authorization"] = "Bearer open sesame"
        page = visit(server, "/#search", refusals=[401, 403, 503], viewport=PHONE)
        for key, reason in (("wrong", "needs a key"), ("look", "was not accepted")):
            expect(page.get_by_role("dialog")).to_contain_text(reason)
            page.fill("#key", key)
            page.keyboard.press("Enter")
        button(page, "Load an example").click()
        expect(page.get_by_role("alert")).to_contain_text("Your key only lets you look.")
        button(page, "Dismiss").click()
        button(page, "Menu").click()
        button(page, "Key").click()
        page.fill("#key", "open sesame")
        page.keyboard.press("Enter")
        button(page, "Menu").click()
        button(page, "Load an example").click()
        button(page, "Try it with aspirin").click()
        expect(titles(page)).to_have_count(12)
        expect_no_sideways_scrolling(page)

        go_to(page, "Fit")
        expect(field(page, "name")).to_have_value("drugs-1")
        fit(page, "families")
        expect(page.locator(".model h2")).to_have_text("families")
        expect_no_sideways_scrolling(page)
        scores = server.call("GET", "/models/families")["report"]["scores"]
        expect(page.locator(".scores .value")).to_have_text([f"{v:.3f}" for v in scores.values()])

        predict(page)
        expect(page.locator(".prediction").first).to_have_text("beta blocker")
        expect_no_sideways_scrolling(page)
        wanted = server.post("/classify", model="families", graphs=NEW_GRAPHS)["predictions"]
        saved = [float(row["p(xanthine)"]) for row in download(page)]
        assert saved == pytest.approx([each["probabilities"]["xanthine"] for each in wanted])

        durable_redis.kill()
        go_to(page, "Browse")
        expect(page.get_by_role("alert")).to_contain_text("cannot reach its stored data")
        durable_redis.start()
        expect(result_title(page)).to_have_text("30 graphs in drugs")


def test_a_first_visit_to_a_service_without_rdkit(visit, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['rdkit'] = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with Graphkin(tmp_path / "server") as server:
        page = visit(server, refusals=[422], viewport=PHONE)
        expect(page.locator(".pair h3")).to_have_text(["sum", "sum of positives"])
        expect(button(page, "Menu")).to_be_in_viewport()
        go_to(page, "Search")
        button(page, "Load an example").click()
        button(page, "Try it with methanoic acid").click()
        expect(titles(page)).to_have_count(12)
        field(page, "query").fill("CCO")
        button(page, "Search").click()
        expect(page.get_by_role("alert")).to_contain_text("until RDKit is installed where it runs")


def test_the_page_recovers_from_an_outage_and_shows_no_other_collections_map(visit, server, drugs):
    server.upsert(f"{drugs}-two", NEW_GRAPHS)
    page = visit(server, address("map", collection=drugs), refusals=["ERR_"])
    expect(page.locator(".dot")).to_have_count(30)
    page.context.set_offline(True)
    page.select_option("#collection", f"{drugs}-two")
    expect(page.get_by_role("alert")).to_contain_text("The service is not answering.")
    expect(page.locator(".dot")).to_have_count(0)
    page.context.set_offline(False)
    expect(page.locator(".dot")).to_have_count(2)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_fit_starts_once_is_found_again_and_is_not_overwritten(visit, server, drugs):
    def fits():
        jobs = server.call("GET", "/jobs?limit=1000")["jobs"]
        return [job["status"] for job in jobs if job["subject"].get("model") == f"{drugs}-1"]

    page = visit(server, address("fit", collection=drugs))
    known = set(server.spawned())
    button(page, "Fit a model").dblclick()
    (process,) = wait_until(lambda: set(server.spawned()) - known)
    process.suspend()  # so that the fit lasts as long as the test needs
    try:
        expect(page.get_by_role("progressbar")).to_be_visible()
        assert fits() == ["running"]
        job = state_of(page)["job"]
        page.reload()
        expect(page.get_by_role("progressbar")).to_be_visible()
        expect(button(page, "Fit a model")).to_be_disabled()

        other = visit(server, address("fit", collection=drugs))
        expect(other.get_by_role("progressbar")).to_be_visible()
        assert state_of(other)["job"] == job
        server.upsert(f"{drugs}-two", [{"smiles": "CCO", "target": "x"}])
        other.goto(server.url + address("fit", collection=f"{drugs}-two"))
        fit(other, f"{drugs}-1")
        expect(other.get_by_role("alert")).to_contain_text("is being fitted now")
        other.get_by_role("link", name=f"Fitting a model ({drugs}-1): under way").click()
        button(other, "Cancel").click()
        expect(page.locator(".result")).to_have_text("It was cancelled.")
        assert fits() == ["cancelled"]
    finally:
        with suppress(psutil.NoSuchProcess):
            process.resume()


def test_a_class_and_a_number_are_predicted_with_the_nodes_behind_them(
    visit, download, server, drugs
):
    old = server.fit(drugs, collection=drugs, method="wl", predictor="none")["version"]
    page = visit(server, address("fit", collection=drugs))
    field(page, "name").wait_for()
    fit(page, drugs, "mass")
    answer(page, f"Replace the model {drugs}?", "Cancel")
    expect(page.locator("form[aria-busy]")).to_have_count(0)
    assert server.call("GET", f"/models/{drugs}")["version"] == old
    fit(page, drugs, "mass", "target")
    answer(page, f"Replace the model {drugs}?", "Replace")
    expect(page.locator(".scores h3")).to_have_count(2)

    predict(page)
    expect(page.locator(".result-heading")).to_contain_text("Orange nodes speak for the class")
    field(page, "target").select_option("mass")
    expect(page.locator(".result-heading")).to_contain_text("Orange nodes raise the number")
    found = server.post("/predict", model=drugs, graphs=NEW_GRAPHS, explain=True)["predictions"]
    mass = found[0]["targets"]["mass"]
    expect(page.locator(".prediction").first).to_have_text(f"{mass['value']:.4g}")
    expect(page.locator(".graph-card").last).to_contain_text("Unlike the training graphs")
    row = download(page)[0]
    assert row["target prediction"] == "beta blocker"
    assert [float(row["mass low"]), float(row["mass high"])] == pytest.approx(mass["interval"])
    titles(page).first.click()
    page.get_by_role("application").press("ArrowRight")
    shown = page.locator("figcaption").text_content().rpartition(" ")[2].replace("\u2212", "-")
    assert float(shown) == pytest.approx(mass["contributions"][0], rel=0.06)
    expect(page.locator(".sheet")).to_contain_text("hold the true value 90% of the time")
    button(page, "Close").click()
    titles(page).last.click()
    expect(page.locator(".sheet")).to_contain_text("Do not rely on this prediction")
    expect(page.locator(".sheet")).not_to_contain_text("hold the true value")
    button(page, "Close").click()

    go_to(page, "Fit")
    button(page, "Delete the model…").click()
    answer(page, f"Delete the model {drugs}?", "Delete")
    expect(page.locator(".success")).to_be_visible()
    server.call("GET", f"/models/{drugs}", status=404)
