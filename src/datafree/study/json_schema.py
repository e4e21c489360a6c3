"""JSON Schemas of the files that users write, for editors to complete and check them.

An editor reads YAML with types, where we read text. So a schema must let `2020` be a title and
`1e-8`, which YAML 1.1 calls text, be a number. It checks keys and shapes, not how they combine.
"""

import re
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from datafree.study.documents import AnyCase, as_list

# Any spelling of a number starts so. The readers decide on the rest.
_STARTS_AS_NUMBER = r"^\s*[-+−–]?\s*\.?\d"
_FLAGS = ("true", "false", "yes", "no", "on", "off", "y", "n", "t", "f", "0", "1")


def _in_any_case(words: Any) -> JsonSchemaValue:
    """A JSON Schema that matches any of the `words`, in upper or lower case.

    Its patterns have no flag to ignore case, so each letter is listed in both.
    """
    letters = (re.sub("[a-z]", lambda c: f"[{c[0]}{c[0].upper()}]", word) for word in words)
    return {"type": "string", "pattern": f"^({'|'.join(letters)})$"}


class _AsWritten(GenerateJsonSchema):
    """A generator of JSON Schemas that accept every spelling which our readers accept."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def float_schema(self, schema: Any) -> JsonSchemaValue:
        """The schema of a number, which may be written as text."""
        as_text = {"type": ["number", "string"], "pattern": _STARTS_AS_NUMBER}
        return super().float_schema(schema) | as_text

    def int_schema(self, schema: Any) -> JsonSchemaValue:
        """The schema of a whole number, which may be written as text."""
        as_text = {"type": ["integer", "string"], "pattern": _STARTS_AS_NUMBER}
        return super().int_schema(schema) | as_text

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        """The schema of text, which an editor may take for a number or a flag."""
        return {"type": ["string", "number", "boolean"]}

    def bool_schema(self, schema: Any) -> JsonSchemaValue:
        """The JSON Schema of a flag, which may also be written as 0, 1 or a word like `yes`."""
        return {"anyOf": [{"type": "boolean"}, {"enum": [0, 1]}, _in_any_case(_FLAGS)]}

    def function_plain_schema(self, schema: Any) -> JsonSchemaValue:
        """The JSON Schema of a study's key that has a parser of its own.

        It is that of the input type which the parser declares. Without one, the key is a printed
        number or a coverage, and takes a number or text.
        """
        stated = schema.get("json_schema_input_schema")
        if stated and stated["type"] != "any":
            return self.generate_inner(stated)
        return {"type": ["number", "string"]}

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        """The schema of a field that allows a lone item for a list, or its words in any case."""
        inner = super().function_before_schema(schema)
        function = schema["function"]["function"]
        if function is as_list:
            return {"anyOf": [inner, inner["items"]]}
        if function is AnyCase.func and "enum" in inner:
            return {"anyOf": [inner, _in_any_case(inner["enum"])]}
        return inner

    def dict_schema(self, schema: Any) -> JsonSchemaValue:
        """The schema of a mapping. Where the keys are numbers, no other key will do."""
        mapping = super().dict_schema(schema)
        return mapping | ({"additionalProperties": False} if "patternProperties" in mapping else {})

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        """The schema of an optional key, which may be left blank to take its default."""
        described = super().default_schema(schema)
        default = described.pop("default", None)
        either = self.get_flattened_anyof([described, {"type": "null"}])
        return either | ({"default": default} if isinstance(default, str | int | float) else {})

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        """The schema of a `Section`: its mapping, or the shorthand that it takes for that."""
        mapping, shorthand = super().model_schema(schema), schema["cls"].shorthand
        if "regression" in mapping.get("properties", ()):  # which stands for the required keys
            forms = mapping.pop("required"), ["regression"], ["distribution", "program"]
            mapping["anyOf"] = [{"required": keys} for keys in forms]
        if shorthand is None:
            return mapping
        return {"anyOf": [mapping, self.generate_inner(TypeAdapter(shorthand).core_schema)]}


def json_schema(kind: Any, title: str) -> dict[str, Any]:
    """The JSON Schema of a `Section`, or of a union of them."""
    schema = TypeAdapter(kind).json_schema(schema_generator=_AsWritten)
    return {"$schema": _AsWritten.schema_dialect} | schema | {"title": title}
