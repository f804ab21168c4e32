"""The demo's script: what goes wrong in the fleet, in which order, and what Alertmanager must deliver."""

from collections.abc import Sequence
from dataclasses import dataclass

from daews.demo.fleet import DRIFTING_FIRMWARE, LOSS, LOSSY_GATEWAY, VIBRATION_GAIN, Faults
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
    """One step of the script. It lasts for its seconds, and then until its deliveries have come."""

    narration: str
    faults: Faults
    seconds: int = 0
    deliveries: tuple[Delivery, ...] = ()


_DRIFT = "daews-emerging-drift", f"firmware={DRIFTING_FIRMWARE}"
_FAULT = "daews-data-quality", f"gateway={LOSSY_GATEWAY}"

STEPS = (
    DemoStep(
        "The fleet is healthy. The weather moves every sensor, and that must alert nobody.", Faults(), 10
    ),
    DemoStep(
        f"Firmware {DRIFTING_FIRMWARE} starts to read vibration {VIBRATION_GAIN - 1:.0%} too high. "
        "Every value is plausible and every row arrives, so this is drift.",
        Faults(drift=True),
        deliveries=(Delivery("firing", *_DRIFT),),
    ),
    DemoStep(
        f"Now the {LOSSY_GATEWAY} gateway also loses {LOSS:.0%} of its packets. "
        "That is a broken pipeline, and belongs to another team.",
        Faults(drift=True, loss=True),
        deliveries=(Delivery("firing", *_FAULT),),
    ),
    DemoStep(
        "The gateway is repaired. The drift goes on, and is not sent again.",
        Faults(drift=True),
        deliveries=(Delivery("resolved", *_FAULT),),
    ),
    DemoStep(
        "The firmware is mended. The alert holds until the scores have stayed low, so that it cannot flap.",
        Faults(),
        deliveries=(Delivery("resolved", *_DRIFT),),
    ),
    DemoStep("Listening a little longer, for any repeat.", Faults(), 4),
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
