"""What each engine calls things, as a table of forms that refer to each other by {name}.

`_COMMON` says what is hashed, and a dialect fills in or replaces some of its forms. The form of an
ID type is the arms of a CASE. A value that no arm takes fails the query, so a column of the wrong
type is never hashed as some other text. Where an engine's own checks are as strict, the form is a
plain expression instead.

No form holds a % or a brace, which drivers and `spark.sql` would take for placeholders.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from hashlayer.sql import _quoting


class Dialect(NamedTuple):
    name: Callable[[str], str]
    literal: Callable[[str], str]
    forms: dict[str, str]
    label_bits: int | None = 64  # beyond which the engine would round an integer label


_COMMON = {
    # These are of a {column}.
    "type": "typeof({column})",
    "string": "CAST({column} AS {VARCHAR})",
    "double": "CAST({column} AS {DOUBLE})",
    "is_text": "{matches}({type}, '^({text_types}|{integer_types})$')",
    "is_integer": "{matches}({type}, '^({integer_types})$')",
    "is_float": "{matches}({type}, '^({float32_type}|{float64_type})$')",
    "is_nan": "isnan({double})",
    "is_exact": "abs({double}) < CASE WHEN {matches}({type}, '^({float32_type})$') "
    "THEN 16777216 ELSE 9007199254740992 END",
    "float_digits": "CAST(CAST({double} AS {BIGINT}) AS {VARCHAR})",
    # Decimals are read from their text, since a cast to an integer would round a fraction.
    "looks_whole": "{matches}({string}, '^ *[+-]?([0-9]+([.]0*)?|[.]0+|0E-[0-9]+) *$')",
    "is_whole": "{looks_whole}",
    "digits": "CAST(CAST({string} AS {HUGEINT}) AS {VARCHAR})",
    "iso": "{string}",
    "is_date": "{iso} LIKE '____-__-__' AND {iso} NOT LIKE '0000-__-__'",
    "is_uuid": "{string} LIKE '________-____-____-____-____________' AND {matches}(lower({string}),"
    " '^[0-9a-f]+-[0-9a-f]+-[0-9a-f]+-[0-9a-f]+-[0-9a-f]+$')",
    "floats": "WHEN {is_float} THEN CASE WHEN {is_exact} AND {double} = floor({double}) "
    "THEN {float_digits} WHEN NOT {is_nan} THEN {not_integer} END",
    # The ID types
    "text": "WHEN {is_text} THEN {string} {date}",
    "integer": "WHEN {is_integer} THEN {string} {floats} WHEN {is_whole} THEN {digits}",
    "uuid": "WHEN {is_uuid} THEN lower({string})",
    "date": "WHEN {is_date} THEN {iso}",
    "bytes": "WHEN {matches}({type}, '^({bytes_types})$') THEN {string}",
    # A failure shows a {complaint} and the value.
    "fail": "error({complaint} || {string})",
    **{f"not_{id_type}": "{fail}" for id_type in ("text", "integer", "uuid", "date", "bytes")},
    # These are of a {value}.
    "to_text": "CAST({value} AS {VARCHAR})",
    "to_bytes": "{value}",
    "escape_text": "replace(replace({value}, '~', '~0'), '/', '~1')",
    "escape_bytes": "{escape_text}",
    # What "n" takes as its {message}, if that is text of ASCII alone or of any characters.
    "from_ascii": "{value}",
    "from_unicode": "{value}",
    "and": " || ",
    # These are of {n}. Each dialect has a "split" that names it only once. It is given the parts'
    # {starts}, {doubled_ends} and {labels}, and the arms of a CASE, {numbered} from 1 or {bounded}
    # by their ends.
    "uniform": "(CAST({n} AS {DOUBLE}) / 4503599627370496)",
    "sample": "({n} < {bound})",
    "bucket": "mod({n}, {bound})",
    # Names
    "matches": "regexp_like",
    "VARCHAR": "VARCHAR",
    "BIGINT": "BIGINT",
    "HUGEINT": "DECIMAL(38, 0)",
    "DOUBLE": "DOUBLE",
    "from_hex": "unhex({value})",
}

_DUCKDB = {
    "matches": "regexp_matches",
    "HUGEINT": "HUGEINT",
    "text_types": "VARCHAR|UUID|JSON|ENUM[(](.|\\n)*[)]",
    "integer_types": "[A-Z]*INT|U?INTEGER|BIGNUM|DECIMAL[(][0-9]+,0[)]",
    "float32_type": "FLOAT",
    "float64_type": "DOUBLE",
    "text": "WHEN {is_text} THEN {string} WHEN {type} = 'BLOB' THEN decode({column}::BLOB) {date}",
    "uuid": "WHEN NOT {is_integer} THEN {column}::UUID::VARCHAR",
    "bytes": "WHEN {type} = 'BLOB' THEN {column}::BLOB WHEN {is_text} THEN encode({string})",
    "to_bytes": "encode({value})",
    "escape_bytes": "replace(replace({value}::VARCHAR, '~', '~0'), '/', '~1')::BLOB",
    "n": "('0x' || substr(md5({message}), 1, 13))::BIGINT",
    # Only a lambda could bind n to a name, and no CHECK or generated column may hold one. So n is
    # sorted in among the ends, or, quicker, collapsed by arithmetic whose depth is limited.
    "split": "([{labels}][list_position(list_grade_up(list_prepend({n} * 2 + 1, [{doubled_ends}]), "
    "'ASC', 'NULLS LAST'), 1)])",
    "short_split": "([{labels}][list_position([{marks}], {collapsed})])",
}

# "integer" and "uuid" keep to immutable functions, as an index or a generated column requires.
# pg_typeof is not one, so floats are known by their negative zero, and float4 by its 6 digits.
_POSTGRESQL = {
    "matches": "textregexeq",
    "DOUBLE": "float8",
    "type": "pg_typeof(coalesce({column}, NULL))",  # of a domain, its base type
    "string": '({column}::text COLLATE "C")',
    # Types from 16384 on are enums and extensions, such as citext.
    "is_text": "({type} IN ('text', 'varchar', 'bpchar', 'name', 'uuid', 'int8', 'int4', 'int2', "
    "'oid', 'macaddr', 'macaddr8') OR {type}::oid >= 16384)",
    "is_float": "ascii((CASE WHEN false THEN {column} ELSE ' -0' END)::text) = ascii('-')",
    "is_nan": "{double} = 'NaN'",
    "is_exact": "(abs({double}) < 16777216 OR abs({double}) < 9007199254740992 "
    "AND abs({column}::numeric::float8 - {double}) < abs({double}) * 1e-14)",
    "integer": "{floats} WHEN scale(trim_scale({column}::numeric)) = 0 "
    "THEN trim_scale({column}::numeric)::text WHEN {column}::numeric = 'NaN' THEN NULL",
    "text": "WHEN {is_text} THEN {string} WHEN ({type} = 'numeric'::regtype "
    "OR {type} IN ('float4', 'float8') AND current_setting('extra_float_digits')::int > 0) "
    "AND {string} ~ '^(0|-?[1-9][0-9]*)$' THEN {string} {date}",
    "uuid": "{column}::uuid::text",
    "iso": "btrim(to_json({column})::text, '\"')",  # whatever DateStyle says
    "bytes": "WHEN {type} = 'bytea'::regtype THEN {column}::bytea "
    "WHEN {is_text} THEN convert_to({string}, 'UTF8')",
    # For a constant ID the planner would evaluate an immutable failure early, unless the conditions
    # before it are immutable too. concat is not immutable.
    "fail": "concat({complaint}, {string})::int::text",
    "not_integer": "({complaint} || {string})::int::text",
    "not_bytes": "convert_to({fail}, 'UTF8')",
    "to_bytes": "convert_to({value}, 'UTF8')",
    "escape_bytes": "decode(replace(replace(encode({value}, 'escape'), '~', '~0'), '/', '~1'), "
    "'escape')",
    "from_unicode": "{to_bytes}",  # ASCII is alike in every encoding, so it needs no conversion
    "from_hex": "decode({value}, 'hex')",
    "n": "('x' || substr(md5({message}), 1, 13))::bit(52)::bigint",
    "split": "((ARRAY[{labels}])[width_bucket({n}, ARRAY[{starts}]::bigint[])])",
}

_SPARK = {
    "VARCHAR": "STRING",
    "text_types": "(string|varchar|char)([( ].*)?",
    "integer_types": "[a-z]*int|decimal[(][0-9]+,0[)]",
    "float32_type": "float",
    "float64_type": "double",
    "bytes_types": "binary",
    "is_nan": "({column} IS NULL OR isnan({double}))",
    "is_whole": "{looks_whole} AND try_cast({string} AS {HUGEINT}) IS NOT NULL",  # with ANSI off
    "fail": "raise_error({complaint} || {string})",
    "n": "CAST(conv(substr(md5({message}), 1, 13), 16, 10) AS BIGINT)",
    "split": "transform(array({n}), hashlayer_n -> CASE {bounded} END)[0]",
}

_CLICKHOUSE = {
    "matches": "match",
    "type": "replaceRegexpAll(toTypeName({column}), '^(LowCardinality[(]|Nullable[(])+|[)]+$', '')",
    "string": "concat('', {column})",  # toString would drop the zeros that end a FixedString
    "double": "toFloat64OrZero({string})",
    "text_types": "String|UUID|(FixedString|Enum8|Enum16)[(].*",
    "integer_types": "U?Int[0-9]+",
    "float32_type": "Float32",
    "float64_type": "Float64",
    "bytes_types": "String|FixedString[(].*",
    "is_nan": "isNaN({double})",
    "float_digits": "toString(accurateCastOrNull(toFloat64OrNull({string}), 'Int64'))",
    "is_whole": "{looks_whole} AND length({string}) < 77",
    "digits": "toString(toInt256OrNull(extract({string}, '-?[0-9]+')))",
    "fail": "toString(throwIf(materialize({column} IS NOT NULL), {complaint}))",
    "to_text": "toString({value})",
    # MD5 is vectorised, and halfMD5 is not.
    "n": "bitShiftRight(byteSwap(reinterpretAsUInt64(MD5({message}))), 12)",
    "uniform": "({n} / 4503599627370496)",
    "bucket": "toInt64(modulo({n}, {bound}))",
    "split": "transform(roundDown({n}, [{starts}]), [{starts}], [{labels}], NULL)",
}

# MySQL names no types. Numbers, times and UUIDs have a high coercibility, and only floats lose
# 1e-20 in a sum. It has no function that fails either, but an overflow shows its expression.
_MYSQL = {
    "matches": "REGEXP_INSTR",
    "BIGINT": "SIGNED",
    "string": "CONVERT({column} USING utf8mb4)",
    "double": "({column} + 0e0)",
    "is_text": "CHARSET({column}) <> 'binary'",
    "is_float": "COERCIBILITY({column}) > 4 AND {column} * 0 + 1 + 0.00000000000000000001 = 1",
    "is_nan": "ISNULL({column})",
    "printed": "CONCAT({string})",  # which, unlike CONVERT, never hands on the number itself
    # A FLOAT prints only 6 digits, and a DOUBLE all that it has.
    "is_exact": "(abs({double}) < 16777216 "
    "OR abs({double}) < 9007199254740992 AND {printed} + 0e0 = {double})",
    "float_digits": "CAST({double} AS SIGNED)",
    "is_whole": "{looks_whole} AND length({string}) < 66",
    "digits": "CAST({printed} AS DECIMAL(65, 0))",
    "integer": "{floats} WHEN {is_whole} THEN {digits}",
    "bytes": "WHEN CHARSET({column}) = 'binary' AND COERCIBILITY({column}) < 5 THEN {column}",
    "fail": "~0 + LENGTH(CONCAT({complaint}, {column}))",
    "to_text": "CONVERT({value} USING utf8mb4)",
    "to_bytes": "CAST({value} AS BINARY)",
    "and": ", ",
    # CONCAT skips NULL in MariaDB's ORACLE mode.
    "n": "IF({missing}, NULL, CAST(CONV(SUBSTR(MD5(CONCAT({message})), 1, 13), 16, 10) AS SIGNED))",
    "uniform": "({n} / 4503599627370496e0)",
    "split": "(CASE INTERVAL({n}, {starts}) {numbered} END)",
}

_TRINO = {
    "text_types": "(var)?char([(][0-9]+[)])?|uuid",
    "integer_types": "[a-z]*int|integer|decimal[(][0-9]+, ?0[)]",
    "float32_type": "real",
    "float64_type": "double",
    "is_nan": "is_nan({double})",
    "bytes": "{column}",
    "fail": "CAST(fail({complaint} || {string}) AS VARCHAR)",
    "to_bytes": "to_utf8({value})",
    "escape_bytes": "from_hex(replace(replace(replace(regexp_replace(to_hex({value}), '..', '$0 '),"
    " '7E ', '7E30'), '2F ', '7E31'), ' ', ''))",
    "from_ascii": "{to_bytes}",
    "from_unicode": "{to_bytes}",
    "from_hex": "from_hex({value})",
    "n": "from_base(substr(to_hex(md5({message})), 1, 13), 16)",
    "split": "ARRAY[{labels}][width_bucket({n}, CAST(ARRAY[{starts}] AS ARRAY(DOUBLE)))]",
}

_BIGQUERY = {
    "matches": "REGEXP_CONTAINS",
    "VARCHAR": "STRING",
    "BIGINT": "INT64",
    "HUGEINT": "BIGNUMERIC",
    "DOUBLE": "FLOAT64",
    "text_types": "STRING",
    "integer_types": "INT64",
    "float32_type": "FLOAT32",
    "float64_type": "FLOAT64",
    "is_nan": "IS_NAN({double})",
    "bytes": "{column}",
    "to_bytes": "CAST({value} AS BYTES)",
    "escape_bytes": "replace(replace({value}, b'~', b'~0'), b'/', b'~1')",
    "from_hex": "FROM_HEX({value})",
    "n": "CAST('0x' || SUBSTR(TO_HEX(MD5({message})), 1, 13) AS INT64)",
    "split": "([{labels}][ORDINAL(RANGE_BUCKET({n}, [{starts}]))])",
}

_SNOWFLAKE = {
    "type": "SPLIT_PART(SYSTEM$TYPEOF({column}), '[', 1)",
    "text_types": "VARCHAR.*|UUID",
    "integer_types": "NUMBER[(][0-9]+,0[)]",
    "float32_type": "FLOAT32",
    "float64_type": "FLOAT",
    "is_nan": "{double} = 'NaN'",
    "text": "WHEN {is_text} THEN {string}",
    "date": "WHEN {type} = 'DATE' THEN TO_VARCHAR(TO_DATE({column}), 'YYYY-MM-DD')",
    "bytes": "WHEN {matches}({type}, 'BINARY.*') THEN {column}",
    "fail": "TO_VARCHAR(TO_NUMBER({complaint} || {string}))",
    "not_bytes": "TO_BINARY({fail}, 'UTF-8')",
    "to_bytes": "TO_BINARY({value}, 'UTF-8')",
    "escape_bytes": "TO_BINARY(replace(replace(replace(REGEXP_REPLACE(HEX_ENCODE({value}), '(..)', "
    "'\\\\1 '), '7E ', '7E30'), '2F ', '7E31'), ' ', ''), 'HEX')",
    "from_hex": "TO_BINARY({value}, 'HEX')",
    "n": "BITSHIFTRIGHT(MD5_NUMBER_UPPER64({message}), 12)",
    "split": "CAST(TRANSFORM(ARRAY_CONSTRUCT({n}), hashlayer_n INT -> CASE {bounded} END)[0] "
    "AS {label_type})",
}

_DOUBLE_QUOTED = partial(_quoting.doubled, '"')
_SINGLE_QUOTED = partial(_quoting.doubled, "'")
_ESCAPED_NAME = partial(_quoting.backslashed, "`")
_ESCAPED_TEXT = partial(_quoting.backslashed, "'")

DIALECTS = {
    "duckdb": Dialect(_DOUBLE_QUOTED, _SINGLE_QUOTED, _COMMON | _DUCKDB, None),
    "postgresql": Dialect(_DOUBLE_QUOTED, _quoting.postgresql_literal, _COMMON | _POSTGRESQL, None),
    "spark": Dialect(_quoting.spark_name, _quoting.spark_literal, _COMMON | _SPARK),
    "clickhouse": Dialect(_ESCAPED_NAME, _ESCAPED_TEXT, _COMMON | _CLICKHOUSE),
    "mysql": Dialect(partial(_quoting.doubled, "`"), _quoting.mysql_literal, _COMMON | _MYSQL),
    "trino": Dialect(_DOUBLE_QUOTED, _SINGLE_QUOTED, _COMMON | _TRINO),
    "bigquery": Dialect(_ESCAPED_NAME, _ESCAPED_TEXT, _COMMON | _BIGQUERY),
    "snowflake": Dialect(_DOUBLE_QUOTED, _ESCAPED_TEXT, _COMMON | _SNOWFLAKE),
}
DIALECTS["postgres"] = DIALECTS["postgresql"]
