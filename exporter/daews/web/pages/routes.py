"""All pages, as one router."""

from fastapi import APIRouter

from daews.web.pages import audit, pauses, references, sign_in, warnings
from daews.web.pages.session import Site
from daews.web.services import Services


def router(sidecar: Services) -> APIRouter:
    site = Site(sidecar)
    for pages in (sign_in, warnings, references, pauses, audit):
        pages.add(site)
    return site.routes
