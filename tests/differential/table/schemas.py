"""Input and output schemas, and the values that real servers accept or return under them."""

from quirk import BOTH_ERAS, STATELESS, Quirk, call, listing, result_text, result_with, tool

STRING = {"type": "string"}


def object_of(**properties):
    return {"type": "object", "properties": properties}


def takes(schema, arguments):
    """The server accepts these arguments under this input schema."""
    return {"tools": [tool(inputSchema=schema)], "steps": (listing(), call(arguments))}


def returns(schema, value, **members):
    """The server returns this structured content under this output schema."""
    return {"tools": [tool(outputSchema=schema)], "on_call": result_with(structuredContent=value, **members)}


def both_ways(schema, value):
    return {**takes(schema, value), **returns(schema, value), "tools": [tool(inputSchema=schema, outputSchema=schema)]}


ROWS = [
    Quirk("schema-empty", "The input schema is empty.", **takes({}, {"a": 1})),
    Quirk(
        "schema-nulls",
        "Keywords of the input schema are null.",
        **takes({"type": "object", "properties": None, "required": None, "additionalProperties": None}, {"a": 1}),
    ),
    Quirk(
        "schema-properties-array",
        "PHP writes empty properties as an array.",
        **takes({"type": "object", "properties": []}, {"a": 1}),
        source="https://github.com/craigk5n/webcalendar/pull/725",
    ),
    Quirk(
        "schema-required-boolean",
        "A property has `required: true`, as in draft 3.",
        **takes(object_of(a={"type": "string", "required": True}), {"a": "x"}),
    ),
    Quirk(
        "schema-type-names",
        "Types have the names of a programming language.",
        **takes(
            object_of(a={"type": "int"}, b={"type": "String"}, c={"type": "any"}, d={"type": ""}),
            {"a": 1, "b": "x", "c": [], "d": 2},
        ),
    ),
    Quirk(
        "schema-boolean-property",
        "A property's schema is `true`.",
        **both_ways(object_of(a=True), {"a": 1}),
        source="https://github.com/github/copilot-cli/issues/4623",
    ),
    Quirk(
        "schema-dangling-ref",
        "A `$ref` leads nowhere.",
        **takes(object_of(a={"$ref": "#/components/schemas/Thing"}), {"a": {}}),
        source="https://github.com/agent-infra/sandbox/issues/83",
    ),
    Quirk(
        "schema-recursive",
        "A schema refers to itself.",
        **both_ways(object_of(child={"$ref": "#"}), {"child": {"child": {}}}),
    ),
    Quirk(
        "schema-ref-into-properties",
        "A `$ref` points at another property.",
        **both_ways(object_of(**{"a/b c": STRING, "d": {"$ref": "#/properties/a~1b%20c"}}), {"d": "x"}),
    ),
    Quirk(
        "schema-draft-4",
        "The schema is of draft 4.",
        **takes(
            {
                "$schema": "http://json-schema.org/draft-04/schema#",
                **object_of(a={"type": "number", "minimum": 0, "exclusiveMinimum": True}),
            },
            {"a": 1},
        ),
    ),
    Quirk(
        "schema-unknown-dialect",
        "`$schema` names no known draft.",
        **both_ways({"$schema": "http://json-schema.org/schema#", **object_of(a=STRING)}, {"a": "x"}),
    ),
    Quirk(
        "schema-tuple-items",
        "`items` is an array.",
        **both_ways(object_of(a={"type": "array", "items": [STRING, {"type": "number"}]}), {"a": ["x", 1]}),
    ),
    Quirk(
        "schema-keyword-names",
        "Properties have the names of keywords.",
        **both_ways(
            object_of(**{"type": STRING, "$ref": STRING, "required": STRING, "nullable": STRING, "id": STRING}),
            {"type": "x", "$ref": "y"},
        ),
    ),
    Quirk(
        "schema-formats",
        "Formats are unknown, or not met.",
        **takes(
            object_of(a={"type": "integer", "format": "uint32"}, b={"type": "string", "format": "date-time"}),
            {"a": 1, "b": "2026-01-01 10:00"},
        ),
    ),
    Quirk(
        "schema-nullable",
        "OpenAPI's `nullable` allows a null.",
        **both_ways({**object_of(a={"type": "string", "nullable": True}), "required": ["a"]}, {"a": None}),
    ),
    Quirk(
        "schema-nullable-enum",
        "OpenAPI's `nullable` is on an enum that lacks null.",
        **takes({**object_of(a={"type": "string", "enum": ["x"], "nullable": True}), "required": ["a"]}, {"a": None}),
    ),
    Quirk(
        "schema-huge-bounds",
        "Bounds are those of a 64-bit integer and of a double.",
        **both_ways(
            object_of(
                a={"type": "integer", "minimum": -(2**63), "maximum": 2**64 - 1},
                b={"type": "number", "maximum": 1.7976931348623157e308},
            ),
            {"a": 5, "b": 0.5},
        ),
    ),
    Quirk(
        "schema-multiple-of-cent",
        "A price is a multiple of 0.01.",
        **takes(object_of(a={"type": "number", "multipleOf": 0.01}), {"a": 19.99}),
    ),
    Quirk(
        "schema-patterns",
        "Patterns use the syntax of several languages.",
        **takes(
            object_of(
                a={"pattern": "^(?!\\.)[\\w-\\.]+$"},
                b={"pattern": "^\\p{L}+\\Z"},
                c={"pattern": "(?i)^(?P<x>abc)$"},
                d={"pattern": "^[^]*$"},
                e={"pattern": "^\\p{Alnum}++$"},
            ),
            {"a": "a-b.c", "b": "\u00e9", "c": "ABC", "d": "x\ny", "e": "a1"},
        ),
    ),
    Quirk(
        "schema-pattern-with-slashes",
        "A pattern is written as a JavaScript literal.",
        **takes(object_of(a={"type": "string", "pattern": "/^[a-z]+$/i"}), {"a": "Abc"}),
    ),
    Quirk(
        "schema-one-of-overlaps",
        "The branches of a `oneOf` overlap, as generators write a union.",
        **takes(object_of(a={"oneOf": [{"type": "integer"}, {"type": "number"}]}), {"a": 1}),
    ),
    Quirk(
        "schema-empty-enum",
        "An enum is empty, as Java writes an absent one.",
        **takes(object_of(a={"type": "string", "enum": []}), {"a": "x"}),
    ),
    Quirk(
        "schema-enum-of-other-type",
        "An integer's enum is written as strings.",
        **takes(object_of(a={"type": "integer", "enum": ["1", "2"]}), {"a": 1}),
    ),
    Quirk(
        "schema-enum-on-array",
        "The items' enum is on the array.",
        **takes(object_of(a={"type": "array", "items": STRING, "enum": ["x", "y"]}), {"a": ["x"]}),
    ),
    Quirk(
        "schema-ref-with-siblings",
        "In draft 7, a `$ref` has siblings that do not count.",
        **both_ways(
            {
                "$schema": "http://json-schema.org/draft-07/schema#",
                "definitions": {"s": STRING},
                **object_of(a={"$ref": "#/definitions/s", "type": "object"}),
            },
            {"a": "x"},
        ),
    ),
    Quirk(
        "argument-added-by-host",
        "The host adds `wait_for_previous` under a closed schema.",
        **takes({**object_of(a=STRING), "additionalProperties": False}, {"a": "x", "wait_for_previous": True}),
    ),
    Quirk(
        "argument-null-for-optional",
        "The host sends null for an optional argument.",
        **takes(object_of(a=STRING), {"a": None}),
    ),
    Quirk(
        "argument-json-in-string",
        "The host sends numbers and arrays as strings.",
        **takes(object_of(a={"type": "integer"}, b={"type": "array"}), {"a": "5", "b": "[1]"}),
    ),
    Quirk(
        "argument-required-has-default",
        "A required argument has a default, and is left out.",
        **takes({**object_of(a={"type": "integer", "default": 10}), "required": ["a"]}, {}),
    ),
    Quirk(
        "argument-against-schema",
        "The server accepts a value that its schema forbids.",
        **takes(object_of(a={"type": "integer", "maximum": 10}), {"a": 50}),
    ),
    Quirk(
        "output-schema-empty", "The output schema is empty, and results are only text.", tools=[tool(outputSchema={})]
    ),
    Quirk(
        "output-missing",
        "A tool has an output schema, and returns only text.",
        tools=[tool(outputSchema=object_of(a=STRING))],
        source="https://github.com/rekog-labs/MCP-Nest/issues/79",
    ),
    Quirk(
        "output-error-unlike-schema",
        "An error's structured content does not fit the schema.",
        **returns(object_of(a=STRING), {"a": 1}, isError=True),
    ),
    Quirk(
        "output-error-quoted",
        "An error result, marked by a string, has no structured content.",
        tools=[tool(outputSchema=object_of(a=STRING))],
        on_call=result_with(isError="true"),
    ),
    Quirk(
        "output-null-for-optional",
        "An optional member of the output is null.",
        **returns(object_of(a=STRING), {"a": None}),
    ),
    Quirk(
        "output-integer-as-float",
        "An integer is written as 3.0.",
        **returns(object_of(a={"type": "integer", "enum": [3]}), {"a": 3.0}),
    ),
    Quirk(
        "output-nan",
        "A number of the output is NaN.",
        steps=(listing(), call(may_differ=True)),
        **returns(object_of(a={"type": "number"}), {"a": float("nan")}),
    ),
    Quirk(
        "output-beyond-double",
        "A number of the output is too large for a double.",
        tools=[tool(outputSchema=object_of(a={"type": "number"}))],
        on_call=result_text(b'"structuredContent":{"a":1e999}'),
    ),
    Quirk(
        "output-array", "The output is an array.", eras=BOTH_ERAS, **returns({"type": "array", "items": STRING}, ["x"])
    ),
    Quirk(
        "output-null",
        "The output is null, as its schema allows.",
        eras=STATELESS,
        **returns({"type": ["string", "null"]}, None),
    ),
    Quirk(
        "output-newer-keywords",
        "The output breaks only keywords that draft 7 lacks.",
        **returns({**object_of(a=STRING), "unevaluatedProperties": False}, {"a": "x", "b": 1}),
    ),
    Quirk(
        "output-pattern-before-line-end",
        "A text ends in a line feed, which Python's `$` allows.",
        **returns(object_of(a={"type": "string", "pattern": "^[a-z]+$"}), {"a": "abc\n"}),
    ),
    Quirk(
        "output-pattern-other-digits",
        "A text has digits that only Python's `\\d` takes.",
        **returns(object_of(a={"type": "string", "pattern": "^\\d+$"}), {"a": "\u0661\u0662"}),
    ),
    Quirk(
        "output-pattern-ascii-word",
        "A text has a letter that JavaScript's `\\W` takes.",
        **returns(object_of(a={"type": "string", "pattern": "^\\W+$"}), {"a": "\u00e9"}),
    ),
    Quirk(
        "output-large",
        "The output has 5,000 rows.",
        tools=[
            tool(
                outputSchema=object_of(
                    rows={
                        "type": "array",
                        "items": object_of(n={"type": "integer"}),
                    }
                )
            )
        ],
        on_call=lambda exchange: exchange.answer(structuredContent={"rows": [{"n": n} for n in range(5000)]}),
    ),
    Quirk(
        "schema-bounds-on-dates",
        "A date has strings as its bounds.",
        **takes(object_of(a={"type": "string", "minimum": "2024-01-01"}), {"a": "2025-01-01"}),
        source="https://github.com/kestra-io/kestra/pull/17075",
    ),
    Quirk(
        "schema-no-types",
        "Properties have no type.",
        **takes(object_of(a={"description": "Anything."}), {"a": [1]}),
        source="https://github.com/google-gemini/gemini-cli/issues/6632",
    ),
    Quirk(
        "argument-integer-as-float",
        "The host writes an integer as 443.0.",
        **takes(object_of(a={"type": "integer"}), {"a": 443.0}),
        source="https://github.com/PortSwigger/mcp-server/pull/116",
    ),
    Quirk(
        "argument-tool-call-id",
        "The host adds `toolCallId` under a closed schema.",
        **takes({**object_of(a=STRING), "additionalProperties": False}, {"a": "x", "toolCallId": "call_1"}),
        source="https://github.com/n8n-io/n8n/issues/21500",
    ),
    Quirk(
        "argument-dummy",
        "The host sends a dummy to a tool that takes no arguments.",
        **takes({**object_of(), "additionalProperties": False}, {"random_string": "dummy"}),
    ),
    Quirk(
        "argument-nullable-required-left-out",
        "A required argument may be null, and is left out.",
        **takes({**object_of(a={"type": ["string", "null"]}), "required": ["a"]}, {}),
    ),
    Quirk(
        "argument-number-for-string", "The host sends a number for a string.", **takes(object_of(a=STRING), {"a": 5})
    ),
    Quirk(
        "argument-lone-surrogate",
        "An argument ends in half a surrogate pair.",
        **takes(object_of(a=STRING), {"a": "cut \ud83d"}),
    ),
    Quirk(
        "output-dangling-ref",
        "A `$ref` of the output schema leads nowhere.",
        **returns(object_of(a={"$ref": "#/$defs/Screen"}), {"b": 1}),
        source="https://github.com/google-labs-code/stitch-sdk/issues/367",
    ),
    Quirk(
        "output-draft-7",
        "The output schema is of draft 7.",
        eras=BOTH_ERAS,
        **returns({"$schema": "http://json-schema.org/draft-07/schema#", **object_of(a=STRING)}, {"a": "x"}),
        source="https://github.com/kintone/mcp-server/issues/544",
    ),
    Quirk(
        "output-null-for-nan",
        "NaN was written as null, under a schema that wants a number.",
        **returns({**object_of(a={"type": "number"}), "required": ["a"]}, {"a": None}),
        source="https://github.com/PrefectHQ/fastmcp/issues/5150",
    ),
    Quirk(
        "output-multiple-of-tenth",
        "A sum of doubles is a multiple of 0.1 only as doubles divide.",
        **returns(object_of(a={"type": "number", "multipleOf": 0.1}), {"a": 0.30000000000000004 + 0.2}),
    ),
    Quirk(
        "output-beyond-bound-as-double",
        "An integer is within its bound only as a double.",
        **returns(object_of(a={"type": "integer", "maximum": 9223372036854775807}), {"a": 9223372036854775808}),
    ),
    Quirk(
        "output-length-in-emoji",
        "A text's length is within its bound in characters.",
        **returns(object_of(a={"type": "string", "maxLength": 1}), {"a": "\U0001f680"}),
    ),
    Quirk(
        "output-nested-150",
        "The output is nested 150 levels deep.",
        tools=[tool(outputSchema={"type": "object"})],
        on_call=result_text(b'"structuredContent":' + b'{"a":' * 150 + b"1" + b"}" * 150),
    ),
]
