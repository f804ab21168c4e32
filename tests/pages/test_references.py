"""A drift is accepted as the new reference, which is then rolled back."""

from support.on_call import PHONE, TOKENS_ENV, open_phone, sign_in
from support.sidecar import run_sidecar, write_config
from support.stack import eventually
from support.traffic import hourly_model, hourly_rows, incident_hours

MARKUP = "<b>a new supplier</b>"


def send(page, form, reason, button):
    page.locator(form).get_by_label("Reason").fill(reason)
    page.locator(form).get_by_role("button", name=button).click()


def wait_for_heading(page, text):
    page.get_by_role("heading", name=text).wait_for()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_accept_compare_approve_and_roll_back(tmp_path, browser):
    with run_sidecar(write_config(tmp_path, hourly_model(tmp_path)), env=TOKENS_ENV) as sidecar:

        def wait_for_version(number):
            eventually(
                lambda: sidecar.value("daews_reference_version") == number, f"version {number} to score"
            )

        sidecar.post("plant", [row for hour in incident_hours() for row in hour])
        sidecar.post("plant", hourly_rows(range(24, 48), shift=1.5))
        sidecar.wait_for("daews_windows_closed_total", 47)
        reviewer, owner = open_phone(browser), open_phone(browser)
        for page, name in ((reviewer, "on-call"), (owner, "model-owner")):
            page.goto(f"http://{sidecar.address}/")
            sign_in(page, name)

        reviewer.get_by_role("link", name="emerging drift").click()
        send(reviewer, "#review", MARKUP, "Accept")
        reviewer.get_by_role("status").wait_for()
        proposal = owner.get_by_role("link", name="version 2 awaits approval")
        eventually(lambda: owner.reload() and proposal.count(), "the proposal on the front page")
        proposal.click()
        wait_for_heading(owner, "Version 2 awaits approval")
        assert owner.locator(".lead").inner_text() == MARKUP
        assert owner.get_by_role("img", name="passed").count() == 3
        assert "x in site=north" in owner.locator(".differences tbody tr").first.inner_text()
        send(owner, "#approve", "It is here to stay.", "Approve")
        wait_for_heading(owner, "Version 2 in force")
        wait_for_version(2)
        eventually(lambda: not sidecar.get("/api/v1/warnings", state="open"), "the warning to end")

        owner.get_by_role("link", name="roll back to version 1").click()
        send(owner, "#rollback", "It was not.", "Roll back")
        wait_for_heading(owner, "Version 3 in force")
        wait_for_version(3)

        owner.get_by_role("link", name="References").click()
        owner.get_by_text("Propose one from live traffic").click()
        send(owner, "#plant", "A fresh start.", "Propose")
        wait_for_heading(owner, "Version 4")
        send(owner, "#approve", "By myself.", "Approve")
        owner.get_by_role("alert").get_by_text("cannot be approved").wait_for()
        assert owner.locator("#approve").get_by_label("Reason").input_value() == "By myself."
        owner.get_by_text("Withdraw the proposal").click()
        send(owner, "#withdraw", "Not yet.", "Withdraw")
        wait_for_heading(owner, "Version 4 withdrawn")
