"""What the routes have to work with. A reload makes a new one, and new routes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from fastapi import HTTPException

from daews.config.nearest import suggest
from daews.config.schema import Model
from daews.layers.interface import Layer
from daews.references.service import ReferenceService
from daews.review.service import ReviewService
from daews.runtime.metrics_cache import MetricsCache
from daews.runtime.writing.grounding_queue import GroundingQueue
from daews.runtime.writing.journal_writer import JournalWriter
from daews.runtime.writing.kserve_pairing import Pairing
from daews.store.database import Store
from daews.web.auth.access import Authorizer
from daews.web.request_bodies import Bodies


@dataclass(frozen=True)
class Services:
    models: Mapping[str, Model]
    store: Store
    metrics_cache: MetricsCache
    journal_writer: JournalWriter
    gate: Authorizer
    pairing: Pairing
    streams: Mapping[str, Layer]  # by their own names
    grounding_queue: GroundingQueue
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
    def review_service(self) -> ReviewService:
        return ReviewService(self.store, self.known)

    @cached_property
    def references(self) -> ReferenceService:
        return ReferenceService(self.store, self.models)

    def model(self, name: str) -> Model:
        if name not in self.models:
            raise HTTPException(404, f"no model is named {name[:80]!r}; {suggest(name[:80], self.models)}")
        return self.models[name]
