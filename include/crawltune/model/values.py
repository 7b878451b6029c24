"""The types of single values."""

from typing import Annotated, Any

DAY = 86_400
CENTURY = 36_500 * DAY
CLOCK_SKEW = 5.0  # seconds. A time that lies further ahead was noted before the clock was set back

Value = bool | int | float | str  # of a setting
Conf = dict[str, Value]  # the settings of one job that change its speed and nothing else
Json = dict[str, Any]  # opaque: whoever passes it on does not look inside

# In a stored record, these choose the column's type.
Int32 = Annotated[int, "int32"]
Time = Annotated[float, "time"]  # seconds since 1970 in memory, and a timestamp in a file
