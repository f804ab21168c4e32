"""The objects that the routes work with. A reload of the config makes a new set, and new routes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from fastapi import HTTPException

from daews.config.nearest import suggest
from daews.config.schema import Model
from daews.layers.interface import Layer
from daews.references.acceptance import ReferenceAcceptance
from daews.references.service import ReferenceService
from daews.review.service import ReviewService
from daews.runtime.metrics_cache import MetricsCache
from daews.runtime.writing.grounding_queue import GroundingQueue
from daews.runtime.writing.journal_writer import JournalWriter
from daews.runtime.writing.kserve_pairing import KServePairing
from daews.store.database import Store
from daews.web.auth.access import Authorizer
from daews.web.request_bodies import BodyReader


@dataclass(frozen=True)
class Services:
    models: Mapping[str, Model]
    store: Store
    metrics_cache: MetricsCache
    journal_writer: JournalWriter
    authorizer: Authorizer
    pairing: KServePairing
    layers: Mapping[str, Layer]  # by their own names
    grounding_queue: GroundingQueue
    body_reader: BodyReader = field(default_factory=BodyReader)
    retired: Collection[str] = ()  # the names of the models that the config no longer has

    @cached_property
    def known_models(self) -> Mapping[str, Model]:
        """The models, with stand-ins for the retired ones, whose history can still be read."""
        return {
            **self.models,
            **{name: Model.model_construct(name=name, mode="shadow") for name in self.retired},
        }

    @cached_property
    def review_service(self) -> ReviewService:
        return ReviewService(self.store, self.known_models, ReferenceAcceptance())

    @cached_property
    def references(self) -> ReferenceService:
        return ReferenceService(self.store, self.models)

    def model(self, name: str) -> Model:
        """Returns a model's config, or refuses the request with 404."""
        if name not in self.models:
            raise HTTPException(404, f"no model is named {name[:80]!r}; {suggest(name[:80], self.models)}")
        return self.models[name]
