"""All pages, as one router."""

from fastapi import APIRouter

from daews.server.pages import audit, pauses, references, sign_in, warnings
from daews.server.pages.site import Site
from daews.server.sidecar import Sidecar


def router(sidecar: Sidecar) -> APIRouter:
    site = Site(sidecar)
    for pages in (sign_in, warnings, references, pauses, audit):
        pages.add(site)
    return site.routes
