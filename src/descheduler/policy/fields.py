"""The kinds of value that a policy spells as text."""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import timedelta
from typing import Annotated

from pydantic import GetPydanticSchema, WithJsonSchema
from pydantic_core.core_schema import no_info_plain_validator_function

from descheduler.cluster.selectors import Selector
from descheduler.policy import durations
from descheduler.policy.model import Amount
from descheduler.policy.selector_text import parse_selector

_AMOUNT = r"^([0-9]{1,9}|[0-9]{1,3}(\.[0-9]+)? ?%)$"


def _duration(value: object) -> timedelta:
    if isinstance(value, dict | list):
        raise ValueError("must be a duration, like 90s, 30m or 1h30m")
    return durations.parse_duration(str(value))


def _amount(value: object) -> Amount:
    if not re.fullmatch(_AMOUNT, text := str(value)):
        raise ValueError("must be a whole number of 0 or more, or a percentage such as 25%")
    amount = Amount(float(text.removesuffix("%")), percent=text.endswith("%"))
    if amount.percent and amount.value > 100:
        raise ValueError("may not be above 100%")
    return amount


def _selector(value: object) -> Selector:
    if not isinstance(value, str):
        raise ValueError('must be a label selector in one line of text, like "pool=batch,zone in (a,b)"')
    return parse_selector(value)


def _read_by(read: Callable[[object], object]) -> GetPydanticSchema:
    """pydantic's PlainValidator would also describe the resulting type in the JSON Schema."""
    return GetPydanticSchema(lambda _type, _handler: no_info_plain_validator_function(read))


Duration = Annotated[timedelta, _read_by(_duration), WithJsonSchema({"type": "string", "pattern": durations.PATTERN})]
NumberOrPercent = Annotated[
    Amount, _read_by(_amount), WithJsonSchema({"type": ["integer", "string"], "minimum": 0, "pattern": _AMOUNT})
]
SelectorText = Annotated[Selector, _read_by(_selector), WithJsonSchema({"type": "string"})]
