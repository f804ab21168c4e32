"""The versions of a model's reference. `review.references` decides; this only carries."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from starlette.concurrency import run_in_threadpool

from daews.ingest.formats.dispatch import parse_body
from daews.references.service import UPLOADERS, LiveForm, ReasonForm
from daews.references.versions import Difference, ReferenceVersion
from daews.review.forms import Form
from daews.review.service import ANONYMOUS
from daews.store.access.roles import READERS, Actor, Role
from daews.web.api.rows import BODY
from daews.web.request_bodies import read_form
from daews.web.services import Services

_PROPOSERS = Role.REVIEWER, Role.APPROVER


def takes(form: type[Form]) -> dict[str, object]:
    return {
        "requestBody": {
            "required": True,
            "content": {"application/json": {"schema": form.model_json_schema()}},
        }
    }


def router(sidecar: Services) -> APIRouter:
    routes = APIRouter(prefix="/api/v1/models/{model}/references")
    library, gate = sidecar.references, sidecar.gate
    reading = [Depends(gate.allow(*READERS))]

    @routes.get("", dependencies=reading)
    def list_references(model: str) -> list[ReferenceVersion]:
        """Newest first."""
        return library.versions(ANONYMOUS, model)

    @routes.get("/{version}", dependencies=reading)
    def get_reference(model: str, version: int) -> ReferenceVersion:
        return library.version(ANONYMOUS, model, version)

    @routes.get("/{version}/comparison", dependencies=reading)
    def compare_reference(model: str, version: int, against: int | None = None) -> list[Difference]:
        """With the version in force, unless `against` names another."""
        return library.compare(ANONYMOUS, model, version, against)

    @routes.post("", openapi_extra=takes(LiveForm))
    async def propose_live(model: str, request: Request) -> ReferenceVersion:
        """Asks for a reference made from recent live windows."""
        actor = (await gate.identify(request, *_PROPOSERS)).actor
        return await run_in_threadpool(library.propose_live, actor, model, await read_form(request, LiveForm))

    async def uploader(request: Request) -> Actor:
        return (await gate.identify(request, *UPLOADERS)).actor

    @routes.put("/file", openapi_extra={"requestBody": BODY})
    async def propose_file(
        model: str,
        request: Request,
        actor: Annotated[Actor, Depends(uploader)],
        form: Annotated[ReasonForm, Query()],
    ) -> ReferenceVersion:
        """Proposes the body's rows, which may be Parquet too. No other site's form can send a PUT."""
        async with sidecar.bodies.read(request) as body:
            parsed = await run_in_threadpool(parse_body, body, request.headers.get("content-type", ""))
            return await run_in_threadpool(library.propose_file, actor, model, parsed, "the file", form)

    def change(
        path: str, act: Callable[[Actor, str, int, ReasonForm], ReferenceVersion], *roles: Role
    ) -> None:
        async def caller(request: Request) -> Actor:
            return (await gate.identify(request, *roles)).actor

        @routes.post(
            f"/{{version}}/{path}", name=f"{act.__name__}_reference", openapi_extra=takes(ReasonForm)
        )
        async def endpoint(
            model: str, version: int, request: Request, actor: Annotated[Actor, Depends(caller)]
        ) -> ReferenceVersion:
            return await run_in_threadpool(act, actor, model, version, await read_form(request, ReasonForm))

    change("approval", library.approve, Role.APPROVER)
    change("rollback", library.roll_back, Role.APPROVER)
    change("withdrawal", library.withdraw, *_PROPOSERS)
    return routes
