"""Whether to compile. It depends on sizes alone, so that the same call trains the same way everywhere."""

from pairsmith.core._utils.errors import InputError, unknown

CHOICES = ("auto", "on", "off")
CPU_ONLY = "only a CPU runs a compiled step"
# Compiling takes about as long as this many steps save. Both grow with the number of operations in a step.
STEPS_THAT_REPAY = 30_000
# Runs that share a kernel may start together, and then all of them wait for it.
WAITING_TOGETHER = 4


def checked_choice(choice: str) -> str:
    if choice not in CHOICES:
        raise unknown("value", str(choice), CHOICES, "for compile")
    return choice


def repays(steps: float, runs: float = 1) -> bool:
    """For `runs` of `steps` that share a kernel."""
    return steps * max(runs / WAITING_TOGETHER, 1) >= STEPS_THAT_REPAY


def notice(label: str, reason: str) -> str:
    return f"The step of {label} is not compiled, as {reason}."


def refusal(label: str, reason: str) -> InputError:
    return InputError(f"The step of {label} cannot be compiled, as {reason}. Use --compile auto or off.")
