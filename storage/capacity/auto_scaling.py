"""Auto scaling's decision: the units that bring consumption back to its target. No I/O."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from ...dynamodb.provisioning import Access, Scaling
from .periods import Period

MINUTES_ABOVE = 2
MINUTES_BELOW = 15
LOW_SHARE_OF_TARGET = 0.8

_ROUNDING = 1e-6


class Decision(NamedTuple):
    units: int
    cause: str


def by_minute(periods: Sequence[Period], access: Access, minute_s: float) -> list[float]:
    """Units consumed a second, in each whole minute up to the last period's end, latest first."""
    rates: list[float] = []
    while periods and len(rates) < MINUTES_BELOW:
        end_s = periods[-1].end_s - len(rates) * minute_s
        start_s = end_s - minute_s
        if start_s < periods[0].start_s - _ROUNDING:
            break
        units = sum(
            sum(each.loads[access].consumed) * overlap_s / each.seconds
            for each in periods
            if (overlap_s := min(end_s, each.end_s) - max(start_s, each.start_s)) > 0
        )
        rates.append(units / minute_s)
    return rates


def decide(
    scaling: Scaling, provisioned: int, minutes: Sequence[float], since_change_s: float
) -> Decision | None:
    """`since_change_s` is on the same clock as the minutes."""
    if provisioned < scaling.minimum:
        return Decision(scaling.minimum, f"minimum capacity was set to {scaling.minimum}")
    if provisioned > scaling.maximum:
        return Decision(scaling.maximum, f"maximum capacity was set to {scaling.maximum}")
    if (policy := scaling.policy) is None or len(minutes) < MINUTES_ABOVE:
        return None
    target, latest = policy.target_percent / 100, minutes[:MINUTES_ABOVE]
    units = max(scaling.minimum, min(ceil(minutes[0] / target - _ROUNDING), scaling.maximum))
    if min(latest) > target * provisioned + _ROUNDING:
        is_held = scaling.suspended.get("DynamicScalingOutSuspended")
        cooldown_s, finding = policy.scale_out_cooldown_s, f"above it for {MINUTES_ABOVE}"
    elif (
        len(minutes) >= MINUTES_BELOW and max(minutes) < LOW_SHARE_OF_TARGET * target * provisioned
    ):
        is_held = scaling.suspended.get("DynamicScalingInSuspended") or policy.disables_scale_in
        cooldown_s, finding = policy.scale_in_cooldown_s, f"well below it for {MINUTES_BELOW}"
    else:
        return None
    if is_held or units == provisioned or since_change_s < (cooldown_s or 0):
        return None
    return Decision(
        units,
        f"policy {policy.name} has a target of {policy.target_percent:g}%, and consumption was "
        f"{finding} minutes, lastly at {minutes[0]:.1f} of {provisioned} units",
    )
