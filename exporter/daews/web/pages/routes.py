"""Gathers the routes of all pages in one router."""

from daews.web.pages import audit, front, model, pauses, references, sign_in, warning_list, warnings
from daews.web.pages.page_router import PageRouter
from daews.web.services import Services


def page_router(services: Services) -> PageRouter:
    pages = PageRouter(services)
    for module in (sign_in, warning_list, front, model, warnings, references, pauses, audit):
        module.add_routes(pages, services)
    return pages
