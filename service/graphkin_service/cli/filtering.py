"""The option --filter, which several commands share."""

import json
import math
import re
from typing import Annotated, Any, NoReturn

from typer import BadParameter, Option

Filters = Annotated[
    list[str] | None,
    Option(
        "--filter",
        metavar="CONDITION",
        help="On `target` or metadata: build=O2, 'build!=O0', 'mass>=100', or a filter in JSON",
    ),
]

# A sign other than = counts only where no = follows, so that a key may hold < or >.
_CONDITION = re.compile(r"(.*?)(>=|<=|!=|==|=>|=<|<>|=|[<>](?!.*=))(.*)", re.DOTALL)
_OPERATORS = {">": "gt", ">=": "gte", "<": "lt", "<=": "lte", "!=": "ne"}
_FORMS = "KEY=VALUE, KEY!=VALUE, or KEY>=NUMBER with one of > >= < <="


def filter_from(conditions: list[str] | None) -> dict[str, Any] | None:
    """The filter that holds where all the conditions do."""
    values: dict[str, Any] = {}
    operators: dict[str, dict[str, Any]] = {}
    whole = []
    for condition in conditions or ():
        if condition.lstrip().startswith("{"):
            whole.append(_json_filter(condition))
            continue
        key, sign, text = _parts(condition)
        operator = _OPERATORS.get(sign)
        taken = operators.get(key, {}).keys() - {"ne"}
        if key in values or (operator in taken if operator else key in operators):
            _refuse(f"""{key!r} is given twice; for several values write '{key}=["a","b"]'""")
        if operator is None:
            values[key] = _values(text)
        elif operator == "ne":
            unwanted = _values(text)
            unwanted = unwanted if isinstance(unwanted, list) else [unwanted]
            operators.setdefault(key, {}).setdefault("ne", []).extend(unwanted)
        else:
            operators.setdefault(key, {})[operator] = _value(text)
    parts = [part for part in (values | operators, *whole) if part]
    return {"$and": parts} if len(parts) > 1 else parts[0] if parts else None


def _parts(condition: str) -> tuple[str, str, str]:
    found = _CONDITION.fullmatch(condition)
    if not found or not found[1].strip() or found[2] not in ("=", *_OPERATORS):
        hint = "; put a condition with > or < in quotes" * (not found)  # or the shell takes it
        _refuse(f"{condition!r} is not {_FORMS}{hint}")
    key, sign, text = found.groups()
    if sign != "=" or (key.endswith(" ") and text.startswith(" ")):
        key, text = key.strip(), text.strip()
    return key, sign, text


def _value(text: str) -> Any:
    """JSON if it can be, and otherwise text."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return text
    return text if isinstance(value, float) and not math.isfinite(value) else value


def _values(text: str) -> Any:
    """What is typed as 1.10 or true may be stored as that text, or as its meaning in JSON."""
    value = _value(text)
    if isinstance(value, list | dict):
        return value
    return [value, text] if isinstance(value, int | float) else [value]


def _json_filter(text: str) -> dict[str, Any]:
    try:
        found: dict[str, Any] = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        _refuse(f"it starts as JSON but is not ({error})")
    return found


def _without_repeats(members: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(members)) < len(members):
        _refuse("one of its objects has a key twice; give each once, or join them with $and")
    return found


def _refuse(problem: str) -> NoReturn:
    raise BadParameter(problem, param_hint="--filter")
