"""The templates, in which all text is escaped."""

import functools
import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def render(template: str, **values: Any) -> Markup:
    return Markup(_NOT_XML.sub(" ", _environment().get_template(template).render(values)))


@functools.cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("medfeat.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["emphasised"] = _emphasised
    return environment


def _emphasised(text: str) -> Markup:
    return Markup(re.sub(r"\d+\.\d %", r"<b>\g<0></b>", str(escape(text))))
