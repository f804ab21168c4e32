"""`daews evaluate` measures alerts against labelled events, or the operational figures of a store."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from daews.cli.console import say, warn
from daews.cli.model_choice import chosen_model
from daews.cli.options import DEFAULT_CONFIG, FamilyOption, GeneratorSeed
from daews.cli.store_access import open_store
from daews.config.durations import format_duration, parse_duration
from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.formats.files import read_rows
from daews.offline.evaluation.bootstrap import Estimate
from daews.offline.evaluation.events_file import read_events
from daews.offline.evaluation.folds import rolling_folds, window_length
from daews.offline.evaluation.metric_descriptions import DESCRIPTIONS, HEADLINES
from daews.offline.evaluation.operations import operational_metrics, read_alerts
from daews.offline.evaluation.page import render_evaluation
from daews.offline.evaluation.protocol import file_hash, freeze
from daews.offline.evaluation.recorded_traffic import RecordedTraffic
from daews.offline.evaluation.run import Evaluation, evaluate_scenarios
from daews.offline.evaluation.tuning import EXTRA_DRIFT_DRAWS
from daews.offline.scenarios.events import DRIFT_KINDS, Event
from daews.offline.scenarios.scenario import Scenario, generate, inject
from daews.offline.scenarios.settings import FAMILIES, Settings
from daews.report.replay_result import plural
from daews.report.write import prepare_folder, writing


def evaluate(
    data: Annotated[
        Path | None, typer.Argument(help="Past traffic, in any format that replay reads.")
    ] = None,
    config: Annotated[Path, typer.Option(help="The config.")] = DEFAULT_CONFIG,
    events: Annotated[Path | None, typer.Option(help="What really happened in DATA, as JSON or CSV.")] = None,
    out: Annotated[Path, typer.Option(help="The folder for the JSON and the report.")] = Path("evaluation"),
    model: Annotated[str | None, typer.Option(help="Which model, if the config has several.")] = None,
    horizon: Annotated[
        str | None, typer.Option(help="How early a warning may be, such as 12h. By default, 24 windows.")
    ] = None,
    folds: Annotated[int, typer.Option(min=1, max=100, help="Stretches of DATA to test on.")] = 4,
    inject: Annotated[bool, typer.Option("--inject", help="Add generated events to DATA.")] = False,
    scenarios: Annotated[
        int | None, typer.Option(min=1, max=1000, help="Instead of DATA, generate so many streams.")
    ] = None,
    family: FamilyOption = "held-out",
    seed: GeneratorSeed = 0,
    store: Annotated[
        bool, typer.Option("--store", help="Add the operational measures of the config's store.")
    ] = False,
    freeze: Annotated[
        bool, typer.Option("--freeze", help="Only print the hash of the config and these options.")
    ] = False,
    protocol: Annotated[
        str | None, typer.Option(help="A hash from --freeze. Refuse to run if anything has changed.")
    ] = None,
) -> None:
    """Measure the alerts and warning probabilities against labelled events.

    The file of --events is a table or a JSON list with these keys. Only onset is required, and times without
    an offset are in the model's timezone.

    - onset and end: when the data changed, and when it was normal again.
    - kind: covariate, label, concept, representation, grounding or mixed (the default) for drift; and
      transient, fault or false_precursor for what is no drift.
    - shape: abrupt, gradual, recurring or subgroup.
    - cohorts: such as gateway=east|gateway=west. The default is all.
    - precursor and precursor_cohorts: when and where a known early sign began.

    DATA is cut into --folds stretches, never within an event. Each is replayed by a fresh monitor that learns
    from the reference and from the earlier rows outside events. With --folds 1, the config is tested as
    deployed. All labels are taken to be present at once.

    The 95% intervals resample whole streams, or stretches between events, so dependence that outlasts a
    thirtieth of the history makes them too narrow. The report states how alerts are matched with events, and
    defines each metric.

    With --inject, features move while predictions and labels do not, and an alert on a real change that you
    did not label counts as false. The two families of --scenarios differ in all their settings, but share the
    kinds of change and of precursor.
    """
    _run(_Request(**locals()))


@dataclass(frozen=True)
class _Request:
    """The command's options, checked against each other."""

    data: Path | None
    config: Path
    events: Path | None
    out: Path
    model: str | None
    horizon: str | None
    folds: int
    inject: bool
    scenarios: int | None
    family: str
    seed: int
    store: bool
    freeze: bool
    protocol: str | None

    def __post_init__(self) -> None:
        own_inputs = (self.data, self.events, self.inject, self.store, self.model)
        if self.scenarios and (any(own_inputs) or self.config != DEFAULT_CONFIG):
            raise InputError("--scenarios makes its own config, data and events; give it none of yours")
        store_alone = self.store and not (self.events or self.inject)
        if not (self.data or self.scenarios or self.freeze or store_alone):
            raise InputError("name DATA to replay, or use --scenarios N, or --store alone")
        if self.data and not (self.events or self.inject or self.freeze):
            raise InputError("say what happened in DATA with --events FILE, or add events with --inject")

    @property
    def settings(self) -> Settings:
        return FAMILIES[self.family]

    def horizon_of(self, window: int) -> int:
        try:
            return parse_duration(self.horizon) if self.horizon else self.settings.horizon * window
        except ValueError as error:
            raise InputError(f"--horizon: {error}") from None


def _run(request: _Request) -> None:
    model = None if request.scenarios else chosen_model(request.config, request.model)
    protocol = _protocol(request, model)
    if request.freeze:
        say(protocol["hash"])
        return
    operations = {}
    if model and request.store:
        with open_store(request.config, create=False) as store:
            operations = operational_metrics(read_alerts(store, model.name), datetime.now(UTC))
    prepare_folder(request.out)
    if model is None:
        source = plural(request.scenarios or 0, f"{request.family} scenario")
        evaluation = _replay_and_measure(source, protocol, _generated_scenarios(request))
    elif request.data:
        evaluation = _evaluate_data(request, request.data, model, protocol)
    else:
        evaluation = Evaluation(f"the store of {model.name}")
    _print_and_write(replace(evaluation, operations=operations), request.out)


def _protocol(request: _Request, model: Model | None) -> dict[str, Any]:
    horizon = format_duration(request.horizon_of(0)) if request.horizon else None
    terms: dict[str, Any] = {"horizon": horizon or f"{request.settings.horizon} windows"}
    terms |= {"folds": request.folds} if model else {"scenarios": request.scenarios}
    if request.inject or not model:
        terms |= {"family": request.family, "seed": request.seed}
    return freeze(model or asdict(request.settings), request.protocol, **terms)


def _generated_scenarios(request: _Request) -> Iterator[Scenario]:
    for number in range(request.scenarios or 0):
        scenario = generate(request.settings, request.seed + number)
        yield replace(scenario, horizon=request.horizon_of(scenario.model.window.micros))


def _evaluate_data(request: _Request, data: Path, model: Model, protocol: dict[str, Any]) -> Evaluation:
    recorded = RecordedTraffic.read(model, read_rows(data), data)
    horizon, events = request.horizon_of(window_length(recorded)), []
    protocol = protocol | {"data_sha256": file_hash(data)}
    if request.events:
        events = read_events(request.events, model.timezone, recorded.cohorts, recorded.span[1])
        protocol["events_sha256"] = file_hash(request.events)
    tested = set()
    settings = replace(request.settings, kinds=request.settings.kinds + EXTRA_DRIFT_DRAWS * DRIFT_KINDS)

    injected: list[Event] = []

    def folds() -> Iterator[Scenario]:
        for number, fold in enumerate(rolling_folds(recorded, events, horizon, request.folds)):
            tested.update(fold.events)
            if request.inject:  # into the tested rows alone, so that later folds learn from the real ones
                added = inject(model, fold.reference, fold.live, settings, request.seed + number)
                injected.extend(each for each in added.events if each.is_drift)
                fold = replace(fold, live=added.live, events=[*fold.events, *added.events])
            yield fold

    evaluation = _replay_and_measure(f"{model.name} on {data.name}", protocol, folds())
    notes = list(recorded.notes)
    if untested := len(events) - len(tested):
        notes.append(f"Left out, as outside the tested time: {plural(untested, 'event')} of {len(events)}.")
    if len(evaluation.parts) < request.folds:
        notes.append(f"The data and its events left room for {plural(len(evaluation.parts), 'fold')} only.")
    if request.inject and len(injected) < len(evaluation.parts):
        notes.append(
            f"The folds had room for {plural(len(injected), 'drift event')}; use fewer --folds or more data."
        )
    if request.inject:
        notes.append("An alert on a real change that is not labelled counts as false.")
    for note in notes:
        warn(note)
    return replace(evaluation, notes=[*notes, *evaluation.notes])


def _replay_and_measure(source: str, protocol: dict[str, Any], scenarios: Iterable[Scenario]) -> Evaluation:
    def print_part(number: int, part: dict[str, Any]) -> None:
        scored = f"{plural(part['windows'], 'window')}, {part['scored_share']:.0%} scored"
        say(f"  {number}: {part['from'][:10]} to {part['until'][:10]}, {scored}")

    say(f"Protocol {protocol['hash']}, with a horizon of {protocol['horizon']}")
    return evaluate_scenarios(source, protocol, scenarios, print_part)


def _print_and_write(evaluation: Evaluation, out: Path) -> None:
    shown = {name: evaluation.metrics[name] for name in HEADLINES if evaluation.metrics}
    for name, found in (shown | evaluation.operations).items():
        if isinstance(found, Estimate):
            term = DESCRIPTIONS[name]
            if found.value is None:
                say(f"{term.title:<22}absent: {found.reason}")
            else:
                figure = f"{term.number(found.value)} ({term.interval(found) or 'no interval'})"
                say(f"{term.title:<22}{figure:<24} {term.meaning}")
    figures, page = out / "evaluation.json", out / "evaluation.html"
    with writing(out):
        figures.write_text(json.dumps(evaluation.as_json(), indent=1, allow_nan=False) + "\n", "utf-8")
        page.write_text(render_evaluation(evaluation), "utf-8")
    say(f"Wrote {figures} and {page}")
