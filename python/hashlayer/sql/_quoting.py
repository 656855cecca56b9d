"""Each engine's way to write a name or a text so that none of its settings can change it."""

import re

from hashlayer._messages import show

_BACKSLASHED = str.maketrans({"\\": "\\\\", "\n": "\\n", "\r": "\\r"})
_PLAIN = re.compile(r"[\w .:/~-]+", re.ASCII)  # what every engine and every driver leaves alone


def doubled(mark: str, text: str) -> str:
    """The standard's way, in which the quotation mark alone is special."""
    return mark + text.replace(mark, 2 * mark) + mark


def backslashed(mark: str, text: str) -> str:
    return mark + text.translate(_BACKSLASHED).replace(mark, "\\" + mark) + mark


def postgresql_literal(text: str) -> str:
    """An E literal reads backslashes one way, whatever standard_conforming_strings says."""
    quoted = doubled("'", text)
    return "E" + quoted.replace("\\", "\\\\") if "\\" in text else quoted


def mysql_literal(text: str) -> str:
    """Hex digits depend neither on sql_mode nor on the connection's character set."""
    return f"_utf8mb4 '{text}'" if _PLAIN.fullmatch(text) else f"_utf8mb4 X'{text.encode().hex()}'"


def spark_literal(text: str) -> str:
    """Spark reads backslashes as a setting says, and replaces ${...} even between quotes."""
    return f"'{text}'" if _PLAIN.fullmatch(text) else f"CAST(X'{text.encode().hex()}' AS STRING)"


def spark_name(name: str) -> str:
    if "${" in name:
        raise ValueError(
            f"Spark would take the '${{' in the column name {show(name)} for a variable: rename "
            "the column"
        )
    return doubled("`", name)
