"""What differs between languages: a module for each of `syntax.extract.FAMILIES`, under that family's name.

Each module has a `LANGUAGE`. `base.py` lists all that the resolver asks of one.
"""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from jupyter_wes.syntax.extract import FAMILIES

if TYPE_CHECKING:
    from jupyter_wes.graph.resolve.languages.base import Language


@cache
def language_of(family: str | None) -> "Language":
    """A file that holds no code, such as package.json, gets the defaults."""
    language: Language = import_module(f"{__name__}.{family if family in FAMILIES else 'base'}").LANGUAGE
    return language
