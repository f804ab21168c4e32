"""What the routes have to work with."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from fastapi import HTTPException

from daews.config.nearest import suggest
from daews.config.schema import Model
from daews.engine.streams import Stream
from daews.review.desk import Desk
from daews.review.references import References
from daews.server.access import Gate
from daews.server.board import Board
from daews.server.bodies import Bodies
from daews.server.grounding import Grounder
from daews.server.intake import Intake
from daews.server.pairing import Pairing
from daews.store.database import Store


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

    @cached_property
    def desk(self) -> Desk:
        return Desk(self.store, self.models)

    @cached_property
    def references(self) -> References:
        return References(self.store, self.models)

    def model(self, name: str) -> Model:
        if name not in self.models:
            raise HTTPException(404, f"no model is named {name[:80]!r}; {suggest(name[:80], self.models)}")
        return self.models[name]
