"""What the routes have to work with. A reload makes a new one, and new routes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from fastapi import HTTPException

from daews.config.nearest import suggest
from daews.config.schema import Model
from daews.layers.interface import Stream
from daews.references.service import References
from daews.review.service import Desk
from daews.runtime.metrics_cache import Board
from daews.runtime.writing.grounding_queue import Grounder
from daews.runtime.writing.journal_writer import Intake
from daews.runtime.writing.kserve_pairing import Pairing
from daews.store.database import Store
from daews.web.auth.access import Gate
from daews.web.request_bodies import Bodies


@dataclass(frozen=True)
class Sidecar:
    models: Mapping[str, Model]
    store: Store
    board: Board
    intake: Intake
    gate: Gate
    pairing: Pairing
    streams: Mapping[str, Stream]  # by their own names
    grounder: Grounder
    bodies: Bodies = field(default_factory=Bodies)
    retired: Collection[str] = ()

    @cached_property
    def known(self) -> Mapping[str, Model]:
        """With stand-ins for the retired models, whose history can still be read."""
        return {
            **self.models,
            **{name: Model.model_construct(name=name, mode="shadow") for name in self.retired},
        }

    @cached_property
    def desk(self) -> Desk:
        return Desk(self.store, self.known)

    @cached_property
    def references(self) -> References:
        return References(self.store, self.models)

    def model(self, name: str) -> Model:
        if name not in self.models:
            raise HTTPException(404, f"no model is named {name[:80]!r}; {suggest(name[:80], self.models)}")
        return self.models[name]
