"""Single sign-on through a real nginx, with the configuration that examples/sign-on gives."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from daews.stack.bundle import ROOT
from support.browser import open_browser
from support.nginx import run_nginx
from support.on_call import TOKENS_ENV, bearer
from support.plant import Plant, X, plant_model
from support.sidecar import run_sidecar, write_config

SECRET = "what-nginx-and-daews-share"
GROUPS = {"rita": "staff,data-science,model-owners", "omar": "model-owners", "guest": ""}


class Authenticator(BaseHTTPRequestHandler):
    """Stands in for the identity provider's side. Its cookie is the person's name."""

    def do_GET(self):
        name = re.search(r"person=(\w+)|$", self.headers.get("Cookie", ""))[1]
        self.send_response(202 if name else 401)
        if name:
            self.send_header("X-Auth-Request-Email", f"{name}@example.org")
            if GROUPS[name]:
                self.send_header("X-Auth-Request-Groups", GROUPS[name])
        self.end_headers()

    def log_message(self, *_):
        """Stays off the terminal."""


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sidecar")
    roles = {"viewer": ["staff"], "reviewer": ["data-science"], "approver": ["model-owners"]}
    config = write_config(folder, plant_model(folder, "plant"), sso={"secret_env": "SECRET", "roles": roles})
    with run_sidecar(config, "--require-token", env=TOKENS_ENV | {"SECRET": SECRET}) as sidecar:
        plant = Plant(sidecar, "plant")
        sidecar.http.headers.update(bearer("sender"))
        plant.run(4)
        plant.run(10, north={"x": X + 15})
        sidecar.http.headers.update(bearer("guest"))
        yield plant


@pytest.fixture(scope="module")
def proxy(plant, tmp_path_factory):
    locations = (ROOT / "examples/sign-on/nginx.conf").read_text()
    with ThreadingHTTPServer(("127.0.0.1", 0), Authenticator) as authenticator:
        threading.Thread(target=authenticator.serve_forever, args=(0.05,), daemon=True).start()
        ours = {
            "127.0.0.1:9790": plant.sidecar.address,
            "127.0.0.1:4180": f"127.0.0.1:{authenticator.server_port}",
            "THE-SECRET": SECRET,
        }
        assert set(re.findall(r"proxy_pass http://([^/;]+)", locations)) < ours.keys()
        for documented, own in ours.items():
            locations = locations.replace(documented, own)
        with run_nginx(tmp_path_factory.mktemp("nginx"), locations) as url:
            yield url
        authenticator.shutdown()


def client(proxy, person=None, **headers):
    cookies = {"person": person} if person else {}
    return httpx.Client(
        base_url=f"{proxy}/daews", cookies=cookies, headers=headers, trust_env=False, timeout=60
    )


def test_a_person_with_two_roles_reviews_in_a_browser_and_cannot_authorize_it_too(plant, proxy):
    id = plant.warning("north")
    with open_browser() as browser:
        context = browser.new_context()
        context.add_cookies([{"name": "person", "value": "rita", "url": proxy}])
        page, requested = context.new_page(), []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(f"{proxy}/daews/warnings")
        assert "rita@example.org (approver, reviewer, viewer)" in page.locator(".account").inner_text()
        page.get_by_role("link", name="emerging drift").click()
        page.locator("#plots canvas").first.wait_for()
        page.locator("#review").get_by_label("Reason").fill("The lab agrees.")
        page.get_by_role("button", name="Confirm").click()
        page.get_by_role("status").get_by_text("in the name of rita@example.org").wait_for()
        page.locator("#act").get_by_label("Action").select_option("retrain")
        page.locator("#act").get_by_label("Reason").fill("By myself.")
        page.get_by_role("button", name="Authorize").click()
        page.get_by_role("alert").get_by_text("rita@example.org confirmed this warning").wait_for()
        assert all(url.startswith(f"{proxy}/daews/") for url in requested)
    with client(proxy, "omar") as omar:
        flag = omar.post(f"/api/v1/warnings/{id}/actions", json={"action": "isolate", "reason": "r"}).json()
    assert (flag["by"], flag["role"]) == ("omar@example.org", "approver")


def test_a_form_passes_from_a_browser_that_names_only_its_origin(plant, proxy):
    """Without TLS, browsers send no Sec-Fetch-Site to other hosts than their own."""
    with client(proxy, "omar", Origin=proxy) as omar:
        key = re.search(r'name="form_key" value="(\w+)"', omar.get("/pauses").text)[1]
        pause = {"model": "plant", "from": "2100-01-01", "until": "2100-01-01", "reason": "r"}
        assert omar.post("/pauses", data=pause | {"form_key": key}).status_code == 303


def test_only_what_the_proxy_says_of_a_person_counts(plant, proxy):
    claimed = {"X-Forwarded-Email": "rita@example.org", "X-Forwarded-Groups": "model-owners"}
    with client(proxy, **claimed) as stranger, client(proxy, "guest", **claimed) as guest:
        assert stranger.get("/warnings").status_code == 401
        refused = guest.get("/api/v1/warnings")
    assert refused.status_code == 403
    assert refused.json()["detail"].startswith("guest@example.org is in no group")
    direct = httpx.get(f"http://{plant.sidecar.address}/api/v1/warnings", headers=claimed, trust_env=False)
    assert direct.status_code == 401
