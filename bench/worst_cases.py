"""Inputs within the limits of docs/proxy.md that are the most costly for the guard. All JSON here is text."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

MB = 10**6
# A little under 64 MiB, the most in a message.
LARGEST = 67 * MB
OBJECT = '{"type":"object"}'
TINY_ROW = '{"a":0}'
TINY_SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]}
ROW = '{"id":4711,"name":"Row \\"4711\\"","mail":"row@example.com","price":19.99,"tags":["a","b"],"note":null}'
ROW_SCHEMA = {
    "type": "object",
    "properties": {
        "id": {"type": "integer", "minimum": 0},
        "name": {"type": "string", "maxLength": 100},
        "mail": {"type": "string", "pattern": r"^(?!\.)(?!.*\.\.)[\w.+-]+@([a-z0-9-]+\.)+[a-z]{2,}$"},
        "price": {"type": "number"},
        "tags": {"type": "array", "items": {"enum": ["a", "b", "c"]}},
        "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    },
    "required": ["id", "name", "mail", "price", "tags", "note"],
    "additionalProperties": False,
}


@dataclass
class Case:
    """One session: the tools are listed, and the first `calls` of them are called."""

    title: str
    tools: Sequence[str]
    arguments: str = "{}"
    content: str = "{}"
    condition: str | None = None
    calls: int = 1
    # The method of the requests that the server floods the guard with.
    flood: str | None = None
    # Whether a refusal would be wrong.
    honest: bool = False


def repeated(item: str, size: int) -> str:
    return "[" + ",".join([item] * (size // (len(item) + 1))) + "]"


def rows(item: str, size: int) -> str:
    return f'{{"rows":{repeated(item, size)}}}'


def names(size: int) -> str:
    return "{" + ",".join(f'"{number:x}":0' for number in range(size // 11)) + "}"


def of_rows(schema: dict[str, Any], **more: Any) -> str:
    array = {"type": "array", "items": {"$ref": "#/$defs/row"}, **more}
    return json.dumps({"type": "object", "properties": {"rows": array}, "$defs": {"row": schema}})


def tool(number: int = 0, takes: str = OBJECT, gives: str = OBJECT) -> str:
    return f'{{"name":"tool_{number}","inputSchema":{takes},"outputSchema":{gives}}}'


def results() -> Iterator[Case]:
    gives = of_rows(ROW_SCHEMA)
    yield Case("A result of 60 MB, ordinary rows", [tool(gives=gives)], content=rows(ROW, 60 * MB), honest=True)
    tiny = rows(TINY_ROW, 60 * MB)
    yield Case('A result of 60 MB, `{"a":0}` rows', [tool(gives=of_rows(TINY_SCHEMA))], content=tiny, honest=True)
    yield Case("The same, and every row is wrong", [tool(gives=of_rows({"required": ["b"]}))], content=tiny)
    unique = of_rows({}, uniqueItems=True)
    yield Case("A result of zeros under `uniqueItems`", [tool(gives=unique)], content=rows("0", LARGEST))
    yield Case("A result of nested brackets", [tool()], content=rows("[" * 120 + "]" * 120, LARGEST))
    wide = names(LARGEST)
    for keyword, schema in [("additionalProperties", False), ("unevaluatedProperties", {"type": "integer"})]:
        gives = json.dumps({"patternProperties": {"^1": {}}, keyword: schema})
        yield Case(f"A result of six million names under `{keyword}`", [tool(gives=gives)], content=wide)


def arguments() -> Iterator[Case]:
    tools, tiny = [tool(takes=of_rows(TINY_SCHEMA))], rows(TINY_ROW, LARGEST)
    yield Case('Arguments of `{"a":0}` rows', tools, tiny, honest=True)
    yield Case("The same, and a condition counts them", tools, tiny, condition="size(args.rows) > 0", honest=True)
    yield Case("The same, and a condition copies them", tools, tiny, condition="args.rows.map(r, [r, {1: r}]) != []")
    quoted = json.dumps({"rows": repeated("[0]", LARGEST)})
    yield Case("Arguments with rows inside a string", [tool(takes=of_rows({}))], quoted)
    yield Case("Arguments with a quoted number in each row", tools, rows('{"a":"0"}', LARGEST))
    text = json.dumps({"text": "a" * LARGEST})
    yield Case("A text that a condition splits", [tool()], text, condition="args.text.split('') != []")
    yield Case(
        "Six million names that a condition visits", [tool()], names(LARGEST), condition="args.all(k, args[k] == 0)"
    )


def definitions() -> Iterator[Case]:
    for what, item in [("zeros", "0"), ('`{"a":0}`', TINY_ROW)]:
        takes = f'{{"properties":{{"a":{{"enum":{repeated(item, MB)}}}}}}}'
        yield Case(f"A listing of 24 MiB of {what}", [tool(number, takes) for number in range(25)], calls=25)
    takes = json.dumps({"properties": {f"{number:x}": {"type": "null"} for number in range(40_000)}})
    yield Case("25 schemas of 40,000 properties", [tool(number, takes) for number in range(25)], calls=25)
    yield Case("A listing of 10,000 tools", [tool(number) for number in range(10_000)], honest=True)
    deep = '{"default":' + "[" * 120 + repeated("0", MB) + "]" * 120 + "}"
    yield Case("A definition of 1 MB, 120 levels deep", [tool(takes=deep)])
    under_long_name = {"properties": {"n" * 500_000: {"allOf": [{"type": "null"}] * 25_000}}}
    yield Case("25,000 subschemas under a name of 500 KB", [tool(takes=json.dumps(under_long_name))])


def floods() -> Iterator[Case]:
    for method in ["ping", "roots/list"]:
        yield Case(f"1,000 `{method}` with ids of 1 MB, from a server that does not read", [tool()], flood=method)


def all_cases() -> Iterator[Case]:
    for group in [results, arguments, definitions, floods]:
        yield from group()
