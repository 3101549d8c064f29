"""Fills in the files under fork/templates."""

from functools import cache

import jinja2

from fork import __version__
from fork.overlay.config.file import yaml_text


def render(name: str, values: dict[str, object]) -> bytes:
    # As globals, so that imported macros see them too.
    template = _environment().overlay(cache_size=0).get_template(name, globals=values)
    return template.render().encode(errors="surrogateescape")


@cache
def _environment() -> jinja2.Environment:
    # Delimiters that no workflow expression uses. A shell's here-documents are out, though.
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fork"),
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        comment_end_string="#>",
        keep_trailing_newline=True,
        trim_blocks=True,
        # A macro's last line ends where the line that calls it does.
        finalize=lambda value: str(value).removesuffix("\n"),
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["yaml"] = yaml_text
    environment.globals["version"] = __version__
    return environment
