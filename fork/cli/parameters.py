"""Adds options to a command from outside: Typer reads them off its function's signature."""

from collections.abc import Callable, Sequence
from inspect import Parameter, Signature

from fork.formats.report import Report


def with_parameters(
    wrapper: Callable[..., Report], parameters: Sequence[Parameter]
) -> Callable[..., Report]:
    """Make Typer see these parameters on a function that takes `**arguments`."""
    vars(wrapper)["__signature__"] = Signature(parameters)
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def flag(name: str, annotation: object) -> Parameter:
    return Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=False, annotation=annotation)
