"""What a Python project's configuration says about imports: its name, its source roots and what it depends on."""

import marshal
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from posixpath import dirname
from typing import Any

from jupyter_wes.syntax.facts import MODULE, Definition, FileFacts

# Keys whose values are folders on the path. `*` is each item of a list or a table.
_ROOTS = (
    "tool/pytest/ini_options/pythonpath",
    "tool/pytest/pythonpath",
    "tool/setuptools/packages/find/where",
    "tool/setuptools/package-dir/",
    "tool/poetry/packages/*/from",
    "tool/hatch/build/sources",
    "tool/hatch/build/targets/wheel/sources",
    "tool/pdm/build/package-dir",
    "tool/maturin/python-source",
    "tool/uv/build-backend/module-root",
    "tool/pyright/extraPaths",
    "pytest/pythonpath",
    "tool:pytest/pythonpath",
    "options.packages.find/where",
)
_PACKAGES = ("tool/hatch/build/targets/wheel/packages", "tool/hatch/build/packages")
_NAMES = ("project/name", "tool/poetry/name", "metadata/name")
_REQUIRED = ("project/dependencies", "project/optional-dependencies/*", "dependency-groups/*")


def config_facts(name: str, text: str) -> FileFacts:
    """A file that does not parse says nothing."""
    config = _read(name, text)
    roots = [root for key in _ROOTS for value in _strings(config, key) for root in _words(value)]
    roots += [dirname(package) for key in _PACKAGES for package in _strings(config, key)]
    roots += re.findall(r"(?m)^\s*=\s*(\S+)", "".join(_strings(config, "options/package_dir")))
    settings = {
        "name": next((_module_name(value) for key in _NAMES for value in _strings(config, key)), ""),
        "roots": list(dict.fromkeys(roots)),
        "requires": sorted({_module_name(value) for key in _REQUIRED for value in _strings(config, key)}),
    }
    module = Definition(MODULE, "<module>", "module", -1, None, 1, 1, 1, 1)
    return FileFacts("config", {MODULE: module}, (), settings, marshal.dumps({}))


def _read(name: str, text: str) -> dict[str, Any]:
    import configparser
    import tomllib

    with suppress(tomllib.TOMLDecodeError, configparser.Error, RecursionError):
        if name.endswith(".toml"):
            return tomllib.loads(text)
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        parser.read_string(text)
        return {section: dict(parser[section]) for section in parser.sections()}
    return {}


def _strings(value: object, key: str) -> Iterator[str]:
    values = [value]
    for step in key.split("/"):
        if step == "*":
            values = [item for one in values for item in _items(list(one.values()) if isinstance(one, dict) else one)]
        else:
            values = [one.get(step) for one in values if isinstance(one, dict)]
    return (item for one in values for item in _items(one) if isinstance(item, str))


def _items(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _words(value: str) -> list[str]:
    try:
        return shlex.split(value.replace("\\", "/"))
    except ValueError:
        return []


def _module_name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement.strip())[0].replace("-", "_").lower()
