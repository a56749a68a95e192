"""Functions, by name and number of arguments. One that warehouses define differently has no entry."""

from __future__ import annotations

from collections.abc import Sequence

from konstruct.analysis.english import dates
from konstruct.analysis.english.patterns import Pattern, Rule, Shape, listed, one_or_listed, say, string_of
from konstruct.core.sql import logic, terms
from konstruct.core.sql.terms import Term

# "the sum of [a]"
_OF = {
    "SUM": "the sum", "AVG MEAN": "the average", "MIN": "the minimum", "MAX": "the maximum", "MEDIAN": "the median",
    "MODE": "the most frequent value", "COUNT": "the number of values", "PRODUCT": "the product",
    "STDDEV": "the standard deviation", "STDDEV_SAMP": "the sample standard deviation",
    "STDDEV_POP": "the population standard deviation", "VARIANCE": "the variance", "VAR_SAMP": "the sample variance",
    "VAR_POP": "the population variance", "ANY_VALUE ARBITRARY": "any one value",
    "APPROX_COUNT_DISTINCT APPROX_DISTINCT": "the approximate number of different values",
    "ARRAY_AGG ARRAYAGG LIST": "the list of all values", "ARRAY_UNIQUE_AGG COLLECT_SET": "the set of all values",
    "FIRST_VALUE": "the first row's value", "LAST_VALUE": "the last row's value", "LAG": "the previous row's value",
    "LEAD": "the next row's value", "ABS": "the absolute value", "SIGN": "the sign", "SQRT": "the square root",
    "LN": "the natural logarithm", "LOG10": "the base-10 logarithm", "LOG2": "the base-2 logarithm",
    "EXP": "the exponential", "LENGTH LEN": "the length", "CHAR_LENGTH CHARACTER_LENGTH": "the length in characters",
    "MD5": "the MD5 hash", "SHA1": "the SHA-1 hash", "SHA256": "the SHA-256 hash", "TO_HEX": "the hexadecimal form",
    "REVERSE": "the reverse", "DATE": "the date", "LAST_DAY": "the last day of the month",
    "DAYNAME": "the weekday name", "MONTHNAME": "the month name", "UNNEST EXPLODE": "each element",
    "ARRAY_SIZE ARRAY_LENGTH CARDINALITY": "the number of elements", "ARRAY_DISTINCT": "the different elements",
    "POSITION_IN": "the position",
}  # fmt: skip
# "[a] in lower case"
_AFTER = {
    "LOWER LCASE": "in lower case", "UPPER UCASE": "in upper case", "INITCAP": "with each word capitalised",
    "TRIM": "without surrounding spaces", "LTRIM": "without leading spaces", "RTRIM": "without trailing spaces",
    "ROUND": "rounded to a whole number", "FLOOR": "rounded down", "CEIL": "rounded up", "TO_DATE": "read as a date",
    "TO_TIMESTAMP": "read as a timestamp", "TO_TIMESTAMP_NTZ": "read as a timestamp with no time zone",
    "TO_TIMESTAMP_TZ": "read as a timestamp with a time zone", "TO_NUMBER TO_DECIMAL TO_NUMERIC": "read as a number",
    "TO_BOOLEAN": "read as a boolean", "PARSE_JSON": "read as JSON", "TO_CHAR TO_VARCHAR": "written as text",
}  # fmt: skip
# "the greatest of ([a], [b])"
_OF_LIST = {
    "COALESCE": "the first value present among",
    "GREATEST": "the greatest of",
    "LEAST": "the least of",
    "CONCAT": "the concatenation of",
    "ARRAY_CONSTRUCT LIST_VALUE ARRAY": "the list",
    "ROW": "the record",
    "VALUES": "each in turn of",
    "UNPIVOT": "a row's share of the unpivoted",
    "ROLLUP": "the rollup of",
    "CUBE": "the cube of",
    "GROUPINGSETS": "each grouping in",
}
_OTHERS: dict[tuple[str, int], Rule] = {
    ("ROW_NUMBER", 0): (Shape.PHRASE, "the row number"),
    ("RANK", 0): (Shape.PHRASE, "the rank with gaps after ties"),
    ("DENSE_RANK", 0): (Shape.PHRASE, "the rank without gaps after ties"),
    ("PERCENT_RANK", 0): (Shape.PHRASE, "the relative rank"),
    ("CUME_DIST", 0): (Shape.PHRASE, "the cumulative share of rows"),
    ("NTILE", 1): (Shape.PHRASE, "the bucket number out of {} equal buckets"),
    ("LAG", 2): (Shape.PHRASE, "the value of {} from {} rows before"),
    ("LEAD", 2): (Shape.PHRASE, "the value of {} from {} rows after"),
    ("LAG", 3): (Shape.LOOSE, "the value of {} from {} rows before, or {} if there is no such row"),
    ("LEAD", 3): (Shape.LOOSE, "the value of {} from {} rows after, or {} if there is no such row"),
    ("NTH_VALUE", 2): (Shape.PHRASE, "the value of {} in row {}"),
    ("COUNT_IF COUNTIF", 1): (Shape.LOOSE, "the number of rows where {tests}"),
    ("BOOL_OR BOOLOR_AGG LOGICAL_OR", 1): (Shape.PREFIX, "whether any is true of the values of {of}"),
    ("BOOL_AND BOOLAND_AGG LOGICAL_AND EVERY", 1): (Shape.PREFIX, "whether all are true of the values of {of}"),
    ("MAX_BY ARG_MAX ARGMAX", 2): (Shape.PHRASE, "the value of {} at the maximum of {}"),
    ("MIN_BY ARG_MIN ARGMIN", 2): (Shape.PHRASE, "the value of {} at the minimum of {}"),
    ("STRING_AGG LISTAGG", 1): (Shape.PHRASE, "all values of {} strung together"),
    ("STRING_AGG LISTAGG", 2): (Shape.PHRASE, "all values of {} strung together with {}"),
    ("PERCENTILE_CONT", 1): (Shape.PHRASE, "the interpolated {} quantile"),
    ("PERCENTILE_DISC", 1): (Shape.PHRASE, "the discrete {} quantile"),
    ("QUANTILE_CONT PERCENTILE_CONT", 2): (Shape.PHRASE, "the interpolated {1} quantile of {0}"),
    ("QUANTILE_DISC PERCENTILE_DISC", 2): (Shape.PHRASE, "the discrete {1} quantile of {0}"),
    ("CORR", 2): (Shape.PHRASE, "the correlation of {} with {}"),
    ("NULLIF", 2): (Shape.LOOSE, "{}, but no value if that is {}"),
    ("NVL2", 3): (Shape.LOOSE, "{1} when {0} has a value, otherwise {2}"),
    ("ZEROIFNULL", 1): (Shape.LOOSE, "{}, but 0 if that has no value"),
    ("DIV0", 2): (Shape.LOOSE, "{} divided by {}, but 0 if the divisor is 0"),
    ("DIV0NULL", 2): (Shape.LOOSE, "{} divided by {}, but 0 if the divisor is 0 or has no value"),
    ("SAFE_DIVIDE TRY_DIVIDE", 2): (Shape.LOOSE, "{} divided by {}, but no value if that fails"),
    ("MOD", 2): (Shape.PHRASE, "the remainder of {} divided by {}"),
    ("POWER", 2): (Shape.PHRASE, "{} to the power of {}"),
    ("ROUND", 2): (Shape.PHRASE, "{subject} rounded to {} decimal places"),
    ("REPLACE", 2): (Shape.PHRASE, "{subject} with every {} removed"),
    ("REPLACE", 3): (Shape.PHRASE, "{subject} with every {} replaced by {}"),
    ("LEFT", 2): (Shape.PHRASE, "the first {1} characters of {0}"),
    ("RIGHT", 2): (Shape.PHRASE, "the last {1} characters of {0}"),
    ("SUBSTRING SUBSTR", 2): (Shape.PHRASE, "the characters of {} from position {}"),
    ("SUBSTRING SUBSTR", 3): (Shape.PHRASE, "the {2} characters of {0} from position {1}"),
    ("LPAD", 3): (Shape.PHRASE, "{subject} fitted to length {} by padding on the left with {}"),
    ("RPAD", 3): (Shape.PHRASE, "{subject} fitted to length {} by padding on the right with {}"),
    ("SPLIT_PART", 3): (Shape.PHRASE, "part {2} of {0} split at {1}"),
    ("SPLIT STRING_SPLIT STR_SPLIT STRING_TO_ARRAY", 2): (Shape.PHRASE, "the parts of {} split at {}"),
    ("ARRAY_TO_STRING ARRAY_JOIN", 2): (Shape.PHRASE, "the elements of {} strung together with {}"),
    ("ARRAY_CAT ARRAY_CONCAT", 2): (Shape.PHRASE, "the elements of {} then those of {}"),
    ("STRPOS INSTR", 2): (Shape.PHRASE, "the position of {1} in {0}"),
    ("CHARINDEX", 2): (Shape.PHRASE, "the position of {} in {}"),
    ("CONTAINS", 2): (Shape.TEST, "{phrase} contains {phrase}"),
    ("STARTS_WITH STARTSWITH", 2): (Shape.TEST, "{phrase} starts with {phrase}"),
    ("ENDS_WITH ENDSWITH", 2): (Shape.TEST, "{phrase} ends with {phrase}"),
    ("REGEXP_CONTAINS", 2): (Shape.TEST, "{phrase} contains a match of the regular expression {}"),
    ("REGEXP_FULL_MATCH", 2): (Shape.TEST, "{phrase} wholly matches the regular expression {}"),
    ("REGEXP_SUBSTR", 2): (Shape.PHRASE, "the first match in {} of the regular expression {}"),
    ("TO_CHAR TO_VARCHAR", 2): (Shape.PHRASE, "{subject} written in the format {}"),
    ("FORMAT_DATE FORMAT_TIMESTAMP", 2): (Shape.PHRASE, "{1:subject} written in the format {0}"),
    ("TO_DATE", 2): (Shape.PHRASE, "{subject} read as a date in the format {}"),
    ("STRPTIME", 2): (Shape.PHRASE, "{subject} read as a timestamp in the format {}"),
    ("CONVERT_TIMEZONE", 2): (Shape.PHRASE, "{1:subject} converted to the time zone {0}"),
    ("CONVERT_TIMEZONE", 3): (Shape.PHRASE, "{2:subject} converted from the time zone {0} to {1}"),
    ("SPLIT_TO_TABLE", 2): (Shape.PHRASE, "each part of {} split at {}"),
    ("ADD_MONTHS", 2): (Shape.PHRASE, "{} with {} months added"),
    ("CURRENT_DATE TODAY", 0): (Shape.PHRASE, "today's date"),
    ("CURRENT_TIMESTAMP NOW GETDATE", 0): (Shape.PHRASE, "the current date and time"),
    ("CURRENT_TIME", 0): (Shape.PHRASE, "the current time of day"),
    ("RANDOM RAND", 0): (Shape.PHRASE, "a random number"),
    ("UUID UUID_STRING GEN_RANDOM_UUID GENERATE_UUID", 0): (Shape.PHRASE, "a random UUID"),
}
_RULES: dict[tuple[str, int], Rule] = {
    **{(name, 1): (Shape.PREFIX, f"{words} of {{of}}") for names, words in _OF.items() for name in names.split()},
    **{(name, 1): (Shape.SUFFIX, f"{{subject}} {words}") for names, words in _AFTER.items() for name in names.split()},
    **{(name, count): rule for (names, count), rule in _OTHERS.items() for name in names.split()},
}
_LISTS = {name: words for names, words in _OF_LIST.items() for name in names.split()}


def call(name: str, args: Sequence[Term]) -> Pattern | None:
    if name.startswith("TRY_TO_") and (plain := call(name.removeprefix("TRY_"), args)):
        return say(Shape.LOOSE, "{phrase}, but no value if that fails", plain)
    if name == "COUNT" and len(args) == 1:
        if args[0].digest == logic.ALL_ROWS.digest:
            return say(Shape.PHRASE, "the number of rows")
        if args[0].kind == terms.FORM and args[0].text.startswith("DISTINCT "):
            return say(Shape.PREFIX, "the number of different values of {of}", one_or_listed(args[0].args))
    if name in ("SUBSTRING", "SUBSTR") and any(string_of(arg) is not None for arg in args[1:]):
        return None  # Postgres takes a string there as a regular expression
    if name == "STRFTIME" and len(args) == 2:
        formats = ["%" in (string_of(arg) or "") for arg in args]
        value, layout = reversed(args) if formats[0] else args
        return say(Shape.PHRASE, "{subject} written in the format {}", value, layout) if sum(formats) == 1 else None
    if name == "CONCAT_WS" and len(args) > 1:
        return say(Shape.PHRASE, "the concatenation of {} with {} between them", listed(args[1:]), args[0])
    if name == "FLATTEN" and len(args) == 1 and args[0].text == "{} => {}" and args[0].args[0].text == "input":
        return say(Shape.PREFIX, "each entry of {of}", args[0].args[1])
    if name == "":
        return listed(args)
    if name in _LISTS:
        return say(Shape.PREFIX, "{} {}", _LISTS[name], listed(args))
    rule = _RULES.get((name, len(args)))
    return say(*rule, *args) if rule else dates.call(name, args)
