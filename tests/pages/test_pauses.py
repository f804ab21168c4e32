"""A maintenance is paused from a phone, and ended early."""

from support.on_call import PHONE, TOKENS_ENV, open_phone, sign_in
from support.sidecar import run_sidecar, write_config

MARKUP = "<b>the kiln</b>"


def test_a_refused_pause_keeps_what_was_typed_and_a_good_one_can_be_ended(tmp_path, browser):
    model = {"name": "plant", "timezone": "Europe/Berlin", "cohorts": ["site"], "features": {"x": "numeric"}}
    with run_sidecar(write_config(tmp_path, model), env=TOKENS_ENV) as sidecar:
        page = open_phone(browser)
        page.goto(f"http://{sidecar.address}/pauses")
        sign_in(page, "on-call")
        form = page.locator("#add")
        typed = {
            "From": "2100-01-01T08:00",
            "Until": "2100-01-01T12:00",
            "Cohorts": "north",
            "Reason": MARKUP,
        }
        for label, text in typed.items():
            form.get_by_label(label).fill(text)
        form.get_by_role("button", name="Pause").click()
        assert "site=VALUE" in page.get_by_role("alert").inner_text()

        form.get_by_label("Cohorts").fill("site=north")
        form.get_by_role("button", name="Pause").click()
        card = page.locator(".card", has_text="scheduled")
        assert MARKUP in card.inner_text()
        assert "2100-01-01 07:00:00 to 2100-01-01 11:00:00" in card.inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

        card.locator("summary").click()
        card.get_by_label("Reason").fill("put off")
        card.get_by_role("button", name="Cancel").click()
        page.get_by_text("cancelled by on-call").wait_for()
