"""The steps of `daews train` and `daews encoders`. PyTorch is imported only by those that train."""

import json
import shlex
from importlib.util import find_spec
from pathlib import Path

from daews.cli.console import say, warn
from daews.cli.evaluating import chosen_model
from daews.cli.token import opened, operator
from daews.config.load import no_such_file
from daews.encoders.weights import LARGEST, Weights
from daews.errors import InputError
from daews.ingest.formats.files import read_rows
from daews.offline.evaluation.folds import window_length
from daews.offline.evaluation.grounding_test import run_h3
from daews.offline.evaluation.labels import read_events
from daews.offline.evaluation.operations import read_alerts
from daews.offline.evaluation.recorded import Recorded
from daews.offline.scenarios.events import Event
from daews.offline.scenarios.scenario import Scenario
from daews.offline.scenarios.settings import HELD_OUT
from daews.offline.training import curriculum, public
from daews.offline.training.lessons import StreamExamples
from daews.offline.training.recordings import record
from daews.report.replay_result import plural
from daews.report.write import prepare_folder, writing
from daews.review import encoders


def _prepare(folder: Path) -> None:
    if not all(map(find_spec, ("torch", "onnx", "onnxscript"))):
        raise InputError("training needs PyTorch; install it with `pip install 'daews[train]'`")
    prepare_folder(folder)


def _write(weights: Weights, out: Path) -> None:
    with writing(out):
        out.write_bytes(weights.content)
    say(f"Wrote {out}, with the digest {weights.digest}.")


def fine_tune(
    data: Path,
    config: Path,
    name: str | None,
    told: Path | None,
    out: Path,
    steps: int,
    generated: int,
    seed: int,
) -> None:
    _prepare(out.parent)
    from daews.offline.training.tuning import reviewed, tune

    model = chosen_model(config, name)
    recorded = Recorded.read(model, read_rows(data), data)
    if recorded.reference is None:
        raise InputError(
            f"model {model.name} has no `reference`; name a file of rows from before {data.name}"
        )
    for note in recorded.notes:
        warn(note)
    unknown: list[Event] = []
    if told:
        events = read_events(told, model.timezone, recorded.cohorts, recorded.span[1])
    else:
        with opened(config, create=False) as store:
            events, unknown = reviewed(read_alerts(store, model.name), recorded.span[1])
    say(
        f"Learning from {plural(len(events), 'event')}, without {plural(len(unknown), 'unreviewed warning')}."
    )
    horizon = HELD_OUT.horizon * window_length(recorded)
    scenario = Scenario(model, recorded.reference, recorded.rows, events, horizon)
    tuned = tune(
        model.name,
        StreamExamples.of(record(scenario.replay, events, horizon)),
        unknown,
        steps,
        generated,
        seed,
    )
    say(f"Brier score on the later windows: {tuned.before:.4f} as shipped, {tuned.after:.4f} fine-tuned.")
    if tuned.weights is None:
        raise InputError("the fine-tuned encoders do no better than the shipped ones, so no file was written")
    _write(tuned.weights, out)
    arguments = shlex.join([str(out), "--config", str(config), "--model", model.name])
    say(f"Next: daews encoders propose {arguments}")


def propose_file(file: Path, config: Path, name: str | None) -> None:
    model = chosen_model(config, name)
    try:
        with file.open("rb") as source:
            weights = Weights(source.read(LARGEST + 1))
    except OSError:
        raise InputError(no_such_file(file)) from None
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    with opened(config, create=False) as store:
        encoders.propose(store, operator(), model.name, weights)
    say(f"Proposed. An approver runs: daews encoders approve {model.name} {weights.digest} --reason TEXT")


def pretrain_file(out: Path, seed: int, streams: int, steps: int, cache: Path | None) -> None:
    _prepare(out.parent)
    from daews.offline.training.pretraining import Recipe, TrainingSet

    say(f"Replaying {streams} generated streams, and training on them.")
    _write(TrainingSet.of(Recipe(seed, streams, steps), cache).complete(), out)


def run_ablations(
    out: Path,
    data: Path | None,
    grounding: Path | None,
    tests: int,
    seed: int,
    streams: int,
    steps: int,
    cache: Path | None,
) -> None:
    _prepare(out)
    from daews.offline.training import verdicts
    from daews.offline.training.ablations import compare
    from daews.offline.training.pretraining import Recipe, TrainingSet

    held = {"Held-out generator settings": curriculum.recordings((HELD_OUT,), range(tests), cache)}
    if data:
        public.check_folder(data)
        held["Real streams"] = public.recordings(data, tests, cache)
    else:
        warn("Without --data, real streams are left out.")
    h3 = run_h3(grounding) if grounding else None
    say(f"Replaying {streams + tests * len(held)} streams.")
    suites = {name: list(map(StreamExamples.of, each)) for name, each in held.items()}
    course, rows = TrainingSet.of(Recipe(seed, streams, steps), cache), []
    complete = course.complete()
    for row in compare(course, complete, suites):
        say(f"  {row.method}")
        rows.append(row)
    tables = verdicts.markdown(rows) + (f"\n## H3\n\n{h3.markdown()}\n" if h3 else "")
    figures = {"encoders": complete.digest, **verdicts.as_json(rows)} | ({"H3": h3.as_json()} if h3 else {})
    with writing(out):
        (out / "ablations.md").write_text(tables, "utf-8")
        (out / "ablations.json").write_text(json.dumps(figures, indent=1, allow_nan=False) + "\n", "utf-8")
    say(f"Wrote {out / 'ablations.md'} and {out / 'ablations.json'}")
