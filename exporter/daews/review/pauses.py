"""Adds and ends a model's pauses, for the API, the pages and the config alike. Every change is audited.

The caller establishes who the actor is, and the service checks the actor's role. Every method blocks on the
store, and may raise a `ConflictError` or a `StoreError`.
"""

from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from pydantic import ConfigDict, Field, StringConstraints, model_validator

from daews.config.nearest import suggest
from daews.config.pauses import Moment, Pause
from daews.config.schema import Model
from daews.config.section import Column, Duration
from daews.episodes.episode import instant
from daews.review import permissions
from daews.review.errors import ConflictError, InvalidError, NotFoundError
from daews.review.forms import ClosingForm, Form
from daews.review.model_status import ModelStatus
from daews.review.paused_warnings import mark_ended_warnings
from daews.review.permissions import require
from daews.store import audit
from daews.store.access.roles import SYSTEM, Actor
from daews.store.database import Store
from daews.store.episodes import micros
from daews.store.pauses import PauseState, StoredPause, read_pauses, write_pause
from daews.windows.cohorts import ALL
from daews.windows.pauses import spans_of

MAX_PAUSE_REASON = 500  # characters, as in the config
_MAX_LENGTH = timedelta(days=92)  # so that a mistyped year silences nobody
_MAX_UNFINISHED = 100
_REPEAT_INTERVAL = timedelta(minutes=1)
_AUDITED_FIELDS = {"start", "until", "cohorts", "source"}


class PauseForm(Form):
    """A time without an offset is in the model's `timezone`, and a day alone is that whole day."""

    model_config = ConfigDict(validate_by_name=True)

    start: Moment | None = Field(None, alias="from")  # now, if it is left out
    until: Moment | None = None
    length: Duration | None = Field(None, alias="for")
    reason: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_PAUSE_REASON)
    ]
    cohorts: tuple[Column, ...] = Field((), max_length=1000)  # empty for the whole model

    @model_validator(mode="after")
    def _has_one_end(self) -> Self:
        if (self.until is None) == (self.length is None):
            raise ValueError("a pause needs one end; give either `until` or `for`")
        return self


class PauseView(StoredPause):
    state: PauseState
    timezone: str  # the model's
    notes: list[str] = Field([])


class PauseService:
    def __init__(self, store: Store, models: Mapping[str, Model]) -> None:
        self.store, self.models = store, models

    def find(self, actor: Actor, model: str | None = None) -> list[PauseView]:
        """Returns the pauses of one model or of all. The latest to end come first."""
        require(actor, *permissions.READ)
        names = self.models if model is None else [self._model(model).name]
        with self.store.reading() as connection:
            pauses = [pause for name in names for pause in read_pauses(connection, name)]
        pauses.sort(key=lambda pause: pause.until, reverse=True)
        return [_view(pause, self.models[pause.model]) for pause in pauses]

    def cohorts(self, actor: Actor, model: str) -> list[str]:
        """Returns the cohorts that can be paused. None is known until the model has published its status."""
        require(actor, *permissions.READ)
        return sorted(set(ModelStatus.read(self.store, self._model(model)).monitor.cohorts) - {ALL})

    def add(self, actor: Actor, model: str, form: PauseForm) -> PauseView:
        """Adds a pause. Asking for the same span and cohorts again returns the same pause."""
        require(actor, *permissions.PAUSE)
        settings = self._model(model)
        pause = _validated(form, settings, self.cohorts(actor, model))
        with self.store.writing() as connection:
            audit.lock(connection)
            existing = [stored for stored in read_pauses(connection, model) if not stored.cancelled]
            for stored in existing:
                if _same_span(stored, pause, settings) or _is_repeat(stored, actor, form, pause):
                    return _view(stored, settings, ["Nothing new: this pause was added already."])
            unfinished = sum(not stored.closed and stored.source == "person" for stored in existing)
            if unfinished >= _MAX_UNFINISHED:
                raise ConflictError(f"{_MAX_UNFINISHED} pauses have yet to end; end or cancel one")
            added = _store_new(connection, actor, settings, pause, "person")
            marked = mark_ended_warnings(connection, settings, *spans_of([pause], settings.timezone))
        notes = [f"Warning {each.id} had ended as recovered, and now counts as paused." for each in marked]
        return _view(added, settings, notes)

    def end(self, actor: Actor, model: str, id: int, form: ClosingForm) -> PauseView:
        """Ends the pause now, or cancels it if it has not begun."""
        require(actor, *permissions.PAUSE)
        with self.store.writing() as connection:
            audit.lock(connection)
            existing = read_pauses(connection, self._model(model).name)
            pause = next((stored for stored in existing if stored.id == id), None)
            if pause is None:
                raise NotFoundError(f"{model} has no pause {id}; see `daews pause list`")
            state = pause.state_at(datetime.now(UTC))
            if state in ("over", "cancelled"):
                raise ConflictError(f"pause {id} is {state} already")
            if pause.source == "config":
                raise ConflictError(f"pause {id} comes from the config; change its `until` there")
            return _view(_end_early(connection, actor, pause, form.reason), self._model(model))

    def _model(self, name: str) -> Model:
        if name not in self.models:
            raise NotFoundError(f"no model is named {name[:80]!r}; {suggest(name[:80], self.models)}")
        return self.models[name]


def sync_config_pauses(store: Store, model: Model) -> None:
    """Stores the config's new pauses, and ends those that have left it. Past windows stay paused."""
    with store.writing() as connection:
        audit.lock(connection)
        from_config = [
            stored
            for stored in read_pauses(connection, model.name)
            if stored.source == "config" and not stored.ended_by
        ]
        for stored in from_config:
            is_listed = any(_same_span(stored, pause, model) for pause in model.pauses)
            if not is_listed and stored.state_at(datetime.now(UTC)) != "over":
                _end_early(connection, SYSTEM, stored, "It was changed in the config, or removed.")
        for pause in model.pauses:
            if not any(_same_span(stored, pause, model) for stored in from_config):
                from_config.append(_store_new(connection, SYSTEM, model, pause, "config"))
                mark_ended_warnings(connection, model, *spans_of([pause], model.timezone))


def unlogged_expired(pauses: Iterable[StoredPause]) -> list[StoredPause]:
    """Returns the pauses that are over, but whose end is not in the audit log yet."""
    return [pause for pause in pauses if not pause.closed and pause.until <= datetime.now(UTC)]


def log_expiry(store: Store, model: str) -> None:
    with store.writing() as connection:
        audit.lock(connection)
        for pause in unlogged_expired(read_pauses(connection, model)):
            _store_and_audit(
                connection, SYSTEM, "expired", pause.model_copy(update={"closed": True}), pause.reason
            )


def _validated(form: PauseForm, model: Model, known_cohorts: Collection[str]) -> Pause:
    """Returns the pause that the form describes, with its times in UTC, or raises InvalidError."""
    given = Pause.model_construct(
        start=form.start or _now(), until=form.until or _now(), reason=form.reason, cohorts=form.cohorts
    )
    first, last = given.span(model.timezone)
    start, until = instant(first), instant(last if form.length is None else first + form.length)
    if until <= start:
        hint = "check `from` and the end" if form.start else "for a pause in the past, give `from` too"
        end = until.astimezone(ZoneInfo(model.timezone))
        raise InvalidError(f"it would end at {end:%Y-%m-%d %H:%M %Z}, and not after it starts; {hint}")
    if until - start > _MAX_LENGTH:
        raise InvalidError(f"it would last {(until - start).days:,} days; the limit is {_MAX_LENGTH.days}")
    if name := given.unknown_cohort(model.cohorts):
        patterns = " or ".join(f"{column}=VALUE" for column in model.cohorts)
        hint = f"write {patterns}" if patterns else "the model has none"
        raise InvalidError(f"{name!r} is no cohort; {hint}")
    cohorts = () if ALL in form.cohorts else tuple(dict.fromkeys(form.cohorts))
    if unseen := [name for name in cohorts if known_cohorts and name not in known_cohorts]:
        raise InvalidError(f"{model.name} has no cohort {unseen[0]!r}; {suggest(unseen[0], known_cohorts)}")
    return given.model_copy(update={"start": start, "until": until, "cohorts": cohorts})


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def _same_span(stored: StoredPause, pause: Pause, model: Model) -> bool:
    return spans_of([stored.as_pause()], "UTC") == spans_of([pause], model.timezone)


def _is_repeat(stored: StoredPause, actor: Actor, form: PauseForm, pause: Pause) -> bool:
    """A pause from now on has a later start each time that it is asked for."""
    if form.start or stored.ended_by or datetime.now(UTC) - stored.at > _REPEAT_INTERVAL:
        return False
    length = micros(stored.until) - micros(stored.start)
    same_end = length == form.length if form.length else stored.until == pause.until
    asked = actor.name, pause.reason, list(pause.cohorts)
    return same_end and (stored.by, stored.reason, stored.cohorts) == asked


def _view(pause: StoredPause, model: Model, notes: Iterable[str] = ()) -> PauseView:
    state = pause.state_at(datetime.now(UTC))
    return PauseView(**dict(pause), state=state, timezone=model.timezone, notes=list(notes))


def _store_new(
    connection: sa.Connection, actor: Actor, model: Model, pause: Pause, source: Literal["person", "config"]
) -> StoredPause:
    start, until = map(instant, pause.span(model.timezone))
    stored = StoredPause(
        id=audit.lock(connection).number + 1,
        model=model.name,
        start=start,
        until=until,
        reason=pause.reason,
        cohorts=list(pause.cohorts),
        source=source,
        by=actor.name,
        at=datetime.now(UTC),
        closed=until <= datetime.now(UTC),
    )
    return _store_and_audit(connection, actor, "added", stored, pause.reason)


def _end_early(connection: sa.Connection, actor: Actor, pause: StoredPause, reason: str) -> StoredPause:
    now = datetime.now(UTC)
    ended = pause.model_copy(update={"ended_by": actor.name, "closed": True})
    if pause.start < now:
        event, ended = "ended", ended.model_copy(update={"until": now})
    else:
        event, ended = "cancelled", ended.model_copy(update={"cancelled": True})
    return _store_and_audit(connection, actor, event, ended, reason)


def _store_and_audit(
    connection: sa.Connection, actor: Actor, event: str, pause: StoredPause, reason: str
) -> StoredPause:
    detail = {"reason": reason, **pause.model_dump(mode="json", include=_AUDITED_FIELDS)}
    audit.append(
        connection, actor, f"pause.{event}", model=pause.model, subject=f"pause-{pause.id}", detail=detail
    )
    write_pause(connection, pause)
    return pause
