"""The people of a story, at the command line and the API of one sidecar."""

from support.sidecar import Sidecar, run_daews
from support.stack import eventually

_ROLES = ("ingest", "proposer", "viewer", "reviewer", "approver")
PEOPLE = {"DAEWS_TOKENS": ",".join(f"the-{role}:{role}:{role * 4}" for role in _ROLES)}


def types(sidecar: Sidecar, role: str, *arguments: object):
    env = {"DAEWS_TOKEN": role * 4, "DAEWS_URL": f"http://{sidecar.address}"}
    return run_daews(*map(str, arguments), env=env)


def posts(sidecar: Sidecar, role: str, path: str, **body: object):
    headers = {"Authorization": f"Bearer {role * 4}"}
    return sidecar.http.post(f"/api/v1/{path}", json={"reason": "for the test", **body}, headers=headers)


def versions(sidecar: Sidecar, model: str) -> list[tuple[str, str]]:
    """The source and state of each, oldest first."""
    found = sidecar.get(f"/api/v1/models/{model}/references")
    return [(each["source"], each["state"]) for each in reversed(found)]


def audited(sidecar: Sidecar, prefix: str) -> list[tuple[str, str]]:
    """What happened and who did it, oldest first."""
    found = reversed(sidecar.get("/api/v1/audit", limit=1000))
    return [
        (each["event"].removeprefix(prefix), each["actor"])
        for each in found
        if each["event"].startswith(prefix)
    ]


def notified(stack, alert: str, status: str = "firing") -> list:
    return [
        each for each in stack.notifications if (each.labels["alertname"], each.status) == (alert, status)
    ]


def wait_until_notified(stack, alert: str, status: str = "firing") -> list:
    return eventually(lambda: notified(stack, alert, status), f"{alert} to be sent as {status}")
