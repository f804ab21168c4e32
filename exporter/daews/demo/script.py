"""The demo's script: what goes wrong in the fleet, in which order, and what Alertmanager must deliver."""

from collections.abc import Sequence
from dataclasses import dataclass

from daews.demo.fleet import BROKEN_GATEWAY, EXTRA_POWER, HARMED_FIRMWARE, WARMEST, Conditions
from daews.stack.inbox import Notification


@dataclass(frozen=True)
class Delivery:
    status: str
    receiver: str
    cohort: str

    @classmethod
    def of(cls, notification: Notification) -> "Delivery":
        return cls(notification.status, notification.receiver, notification.labels.get("cohort", "none"))

    def __str__(self) -> str:
        return f"{self.status} for {self.cohort} at {self.receiver}"


@dataclass(frozen=True)
class DemoStep:
    """One step of the script. It lasts for its seconds, and then until all that it expects has come."""

    narration: str
    conditions: Conditions
    seconds: int = 0
    deliveries: tuple[Delivery, ...] = ()
    harmless_feature: str | None = None  # the sidecar must show its movement at level 1, as harmless


_BREAK = "daews-data-quality", f"gateway={BROKEN_GATEWAY}"
_HARM = "daews-emerging-drift", f"firmware={HARMED_FIRMWARE}"

STEPS = (
    DemoStep(
        "The fleet is healthy. Each pump also reports the power that it drew: the label.", Conditions(), 3
    ),
    DemoStep(
        f"A warm spell begins, and slowly lifts every temperature by {WARMEST:g} degrees. That is drift, "
        "but the labels show that the model is as good as ever, so it must notify nobody.",
        Conditions(warming=True),
        harmless_feature="temperature",
    ),
    DemoStep(
        f"The {BROKEN_GATEWAY} gateway starts to send the pressure in kilopascals, and not in bar. "
        "That is a break, and belongs to the pipeline's owners.",
        Conditions(warming=True, wrong_unit=True),
        deliveries=(Delivery("firing", *_BREAK),),
    ),
    DemoStep(
        f"The gateway is repaired. But now firmware {HARMED_FIRMWARE} makes its pumps draw "
        f"{EXTRA_POWER:g} kW more. No input shows it, and the model's error grows. "
        "That is harm, and belongs to the model's owners.",
        Conditions(warming=True, overload=True),
        deliveries=(Delivery("resolved", *_BREAK), Delivery("firing", *_HARM)),
    ),
    DemoStep("Listening a little longer, for any repeat.", Conditions(warming=True, overload=True), 4),
)


def mismatches(notifications: Sequence[Notification], steps: Sequence[DemoStep]) -> list[str]:
    """Describes how the notifications differ from those that the steps so far should have caused."""
    expected = [delivery for step in steps for delivery in step.deliveries]
    found = []
    for delivery in map(Delivery.of, notifications):
        if delivery in expected:
            expected.remove(delivery)
        else:
            found.append(f"unexpected: {delivery}")
    return found + [f"missing: {delivery}" for delivery in expected]
