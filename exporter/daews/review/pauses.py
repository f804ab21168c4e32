"""The one way to pause a model, for the API, the CLI and the page alike. Every change is audited.

The caller establishes who the actor is; roles are checked here. Every method blocks on the store, and raises
a `RefusedError` or a `StoreError`.
"""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, Self

import sqlalchemy as sa
from pydantic import ConfigDict, Field, StringConstraints, model_validator

from daews.config.nearest import suggest
from daews.config.pauses import Moment, Pause
from daews.config.schema import Model
from daews.config.section import Column, Duration
from daews.episodes.episode import instant
from daews.metrics import catalog
from daews.review.errors import ConflictError, InvalidError, NotFoundError
from daews.review.forms import ClosingForm, Form
from daews.review.model_status import ModelStatus
from daews.review.service import require
from daews.store import audit
from daews.store.access.roles import READERS, SYSTEM, Actor, Role
from daews.store.database import Store
from daews.store.pauses import PauseState, StoredPause, read_pauses, write_pause
from daews.windows.pauses import spans_of

PAUSERS = Role.APPROVER, Role.REVIEWER
LONGEST = timedelta(days=92)  # so that a mistyped year silences nobody
_MOST_AHEAD = 100
_AUDITED = {"start", "until", "cohorts", "source"}


class PauseForm(Form):
    """A time without an offset is in the model's `timezone`, and a day alone is that whole day."""

    model_config = ConfigDict(validate_by_name=True)

    start: Moment | None = Field(None, alias="from")  # left out: now
    until: Moment | None = None
    length: Duration | None = Field(None, alias="for")
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
    cohorts: tuple[Column, ...] = Field((), max_length=1000)  # none: the whole model

    @model_validator(mode="after")
    def _has_one_end(self) -> Self:
        if (self.until is None) == (self.length is None):
            raise ValueError("a pause needs one end; give either `until` or `for`")
        return self


class PauseView(StoredPause):
    state: PauseState
    notes: list[str] = Field([])


class PauseService:
    def __init__(self, store: Store, models: Mapping[str, Model]) -> None:
        self.store, self.models = store, models

    def of(self, actor: Actor, model: str | None = None) -> list[PauseView]:
        """The latest to end come first."""
        require(actor, *READERS)
        names = self.models if model is None else [self._model(model).name]
        with self.store.reading() as connection:
            found = [each for name in names for each in read_pauses(connection, name)]
        return [_shown(each) for each in sorted(found, key=lambda each: each.until, reverse=True)]

    def add(self, actor: Actor, model: str, form: PauseForm) -> PauseView:
        """Asking for the same span and cohorts again gives the same pause."""
        require(actor, *PAUSERS)
        settings = self._model(model)
        pause = _checked(form, settings)
        with self.store.writing() as connection:
            audit.lock(connection)
            known = read_pauses(connection, model)
            added = next((each for each in known if _is(each, pause, settings) and not each.cancelled), None)
            if not added:
                if sum(not each.closed and each.source == "person" for each in known) >= _MOST_AHEAD:
                    raise ConflictError(f"{_MOST_AHEAD} pauses have yet to end; end or cancel one")
                added = _enter(connection, actor, settings, pause, "person")
        seen = {labels[0] for labels in ModelStatus.read(self.store, settings).of(catalog.WINDOW_ROWS)}
        unseen = [name for name in pause.cohorts if seen and name not in seen]
        notes = [f"The model shows no cohort {name!r}; {suggest(name, seen)}" for name in unseen[:5]]
        return _shown(added).model_copy(update={"notes": notes})

    def end(self, actor: Actor, model: str, id: int, form: ClosingForm) -> PauseView:
        """Ends it now, or cancels it if it has not begun."""
        require(actor, *PAUSERS)
        with self.store.writing() as connection:
            audit.lock(connection)
            known = read_pauses(connection, self._model(model).name)
            pause = next((each for each in known if each.id == id), None)
            if pause is None:
                raise NotFoundError(f"{model} has no pause {id}; see `daews pause list`")
            if (state := _shown(pause).state) in ("over", "cancelled"):
                raise ConflictError(f"pause {id} is {state} already")
            if pause.source == "config":
                raise ConflictError(f"pause {id} comes from the config; change its `until` there")
            return _shown(_cut_short(connection, actor, pause, form.reason))

    def _model(self, name: str) -> Model:
        if name not in self.models:
            raise NotFoundError(f"no model is named {name[:80]!r}; {suggest(name[:80], self.models)}")
        return self.models[name]


def follow_config(store: Store, model: Model) -> None:
    """Enters the config's new pauses, and ends those that have left it. What they covered stays covered."""
    with store.writing() as connection:
        audit.lock(connection)
        known = [each for each in read_pauses(connection, model.name) if each.source == "config"]
        kept = [each for each in known if not each.ended_by]
        for each in kept:
            listed = any(_is(each, pause, model) for pause in model.pauses)
            if not listed and _shown(each).state != "over":
                _cut_short(connection, SYSTEM, each, "It was changed in the config, or removed.")
        for pause in model.pauses:
            if not any(_is(each, pause, model) for each in kept):
                kept.append(_enter(connection, SYSTEM, model, pause, "config"))


def have_expired(pauses: Iterable[StoredPause]) -> list[StoredPause]:
    """Those whose end the audit log has yet to hear of."""
    return [each for each in pauses if not each.closed and each.until <= datetime.now(UTC)]


def log_expiry(store: Store, model: str) -> None:
    with store.writing() as connection:
        audit.lock(connection)
        for pause in have_expired(read_pauses(connection, model)):
            _change(connection, SYSTEM, "expired", pause.model_copy(update={"closed": True}), pause.reason)


def _checked(form: PauseForm, model: Model) -> Pause:
    given = Pause.model_construct(
        start=form.start or _now(), until=form.until or _now(), reason=form.reason, cohorts=form.cohorts
    )
    first, last = given.span(model.timezone)
    start, until = instant(first), instant(last if form.length is None else first + form.length)
    if until <= start:
        hint = "check `from` and the end" if form.start else "for a pause in the past, give `from` too"
        raise InvalidError(f"it would end at {until:%Y-%m-%d %H:%M} UTC, and not after it starts; {hint}")
    if until - start > LONGEST:
        raise InvalidError(f"it would last {(until - start).days:,} days; the limit is {LONGEST.days}")
    if name := given.unknown_cohort(model.cohorts):
        ways = " or ".join(f"{column}=VALUE" for column in model.cohorts)
        raise InvalidError(f"{name!r} is no cohort; {f'write {ways}' if ways else 'the model has none'}")
    cohorts = () if "all" in form.cohorts else tuple(dict.fromkeys(form.cohorts))
    return given.model_copy(update={"start": start, "until": until, "cohorts": cohorts})


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def _is(entered: StoredPause, pause: Pause, model: Model) -> bool:
    return spans_of([entered.as_pause()], "UTC") == spans_of([pause], model.timezone)


def _shown(pause: StoredPause) -> PauseView:
    return PauseView(**dict(pause), state=pause.state_at(datetime.now(UTC)))


def _enter(
    connection: sa.Connection, actor: Actor, model: Model, pause: Pause, source: Literal["person", "config"]
) -> StoredPause:
    start, until = map(instant, pause.span(model.timezone))
    entered = StoredPause(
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
    return _change(connection, actor, "added", entered, pause.reason)


def _cut_short(connection: sa.Connection, actor: Actor, pause: StoredPause, reason: str) -> StoredPause:
    now = datetime.now(UTC)
    event, change = ("ended", {"until": now}) if pause.start < now else ("cancelled", {"cancelled": True})
    ended = pause.model_copy(update={"ended_by": actor.name, "closed": True, **change})
    return _change(connection, actor, event, ended, reason)


def _change(
    connection: sa.Connection, actor: Actor, event: str, pause: StoredPause, reason: str
) -> StoredPause:
    detail = {"reason": reason, **pause.model_dump(mode="json", include=_AUDITED)}
    audit.append(
        connection, actor, f"pause.{event}", model=pause.model, subject=f"pause-{pause.id}", detail=detail
    )
    write_pause(connection, pause)
    return pause
