"""Adaptive capacity: a PID controller lends what cold partitions leave to hot ones. No I/O."""

from collections.abc import Sequence

from msgspec import Struct

PROPORTIONAL_GAIN = 0.1
INTEGRAL_GAIN = 0.5
DERIVATIVE_GAIN = 0.02
HEADROOM = 1.02  # a partition that only ever neared its demand would never stop throttling
SLACK = 1.25  # while there is enough for all, a dip in demand takes no loan away
CLOSE_ENOUGH = 0.005


class Controller(Struct, array_like=True):
    """Of one partition, which refills at `multiplier` times its even share."""

    multiplier: float = 1
    last_error: float = 0
    error_before: float = 0

    def steer(self, goal: float) -> None:
        """In velocity form: it gives a change of the multiplier, so nothing can wind up."""
        error = goal - self.multiplier
        change = (
            INTEGRAL_GAIN * error
            + PROPORTIONAL_GAIN * (error - self.last_error)
            + DERIVATIVE_GAIN * (error - 2 * self.last_error + self.error_before)
        )
        self.multiplier = goal if abs(error) < CLOSE_ENOUGH else max(1, self.multiplier + change)
        self.error_before, self.last_error = self.last_error, error


def adapt(
    controllers: Sequence[Controller],
    consumed: Sequence[float],
    throttled: Sequence[float],
    provisioned: int,
    ceiling: int,
) -> None:
    """The rates are in units a second, by partition. Only one that throttles is given more."""
    share = provisioned / len(controllers)
    wishes = []
    for controller, used, refused in zip(controllers, consumed, throttled, strict=True):
        wish = HEADROOM * min(used + refused, ceiling) / share
        wishes.append(wish if refused else min(wish, controller.multiplier))
    spare = sum(max(0, 1 - wish) for wish in wishes)
    lacking = sum(max(0, wish - 1) for wish in wishes)
    granted = min(1, spare / lacking) if lacking else 0
    for controller, wish in zip(controllers, wishes, strict=True):
        goal = 1 + granted * max(0, wish - 1)
        kept = min(controller.multiplier, SLACK * wish) if granted == 1 else 1
        controller.steer(max(goal, kept))
