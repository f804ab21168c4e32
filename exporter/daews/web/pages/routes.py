"""Gathers the routes of all pages in one router."""

from fastapi import APIRouter

from daews.web.pages import audit, front, model, pauses, references, sign_in, warnings
from daews.web.pages.page_router import PageRouter
from daews.web.services import Services


def router(services: Services) -> APIRouter:
    pages = PageRouter(services)
    for module in (sign_in, front, model, warnings, references, pauses, audit):
        module.add_routes(pages, services)
    return pages.routes
