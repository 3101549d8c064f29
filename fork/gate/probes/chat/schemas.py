"""The JSON Schemas in a chat request. No reference is ever fetched."""

from typing import Any

from fork.errors import BadInput
from fork.gate.probes.expect import parse
from fork.gate.probes.protocol import Wrong


class Schema:
    """A valid JSON Schema. jsonschema is slow to import, so it is loaded only for one."""

    def __init__(self, schema: Any) -> None:
        from jsonschema import Draft202012Validator, SchemaError, validators
        from referencing import Registry
        from referencing.jsonschema import DRAFT202012

        try:
            schema = parse(schema, "it") if isinstance(schema, str) else schema
            dialect: Any = Draft202012Validator
            if isinstance(schema, dict) and isinstance(schema.get("$schema"), str):
                dialect = validators.validator_for(schema, dialect)
            dialect.check_schema(schema)
        except (SchemaError, Wrong) as error:
            problem = error.message if isinstance(error, SchemaError) else "it is not JSON"
            raise BadInput(
                f"the request's schema is not valid: {problem}", hint="correct it in fork.yaml"
            ) from None
        nothing_remote: Registry[Any] = Registry()
        resource = DRAFT202012.detect(schema).create_resource(schema)
        _require_local_references(nothing_remote.resolver_with_root(resource), resource)
        self._validator = dialect(schema, registry=nothing_remote)

    def require(self, text: str, what: str) -> None:
        from jsonschema.exceptions import best_match
        from referencing.exceptions import Unresolvable

        try:
            error = best_match(self._validator.iter_errors(parse(text, what)))
        except Unresolvable as unresolvable:
            raise _not_local(unresolvable.ref) from None
        except (RecursionError, OverflowError):
            raise Wrong(f"{what} is too deep or too large to check against the schema") from None
        if error is not None:
            raise Wrong(f"{what} does not fit the schema at", f"{error.json_path}:", error.message)


def content_schema(request: dict[str, Any]) -> Schema | None:
    """The schema that the request sets for the reply, as OpenAI, llama.cpp or vLLM spell it."""
    match request:
        case (
            {"response_format": {"json_schema": {"schema": schema}}}
            | {"response_format": {"schema": schema}}
            | {"structured_outputs": {"json": schema}}
            | {"guided_json": schema}
            | {"json_schema": schema}
        ) if schema is not None:
            return Schema(schema)
        case {"response_format": {"type": "json_object"}}:
            return Schema({"type": "object"})
        case {"response_format": {"type": "json_schema"}}:
            return Schema(True)
    return None


def argument_schemas(request: dict[str, Any]) -> dict[str, Schema]:
    """Each strict tool's schema, by name. Other tools' arguments need not fit theirs."""
    schemas = {}
    for tool in tools if isinstance(tools := request.get("tools"), list) else []:
        match tool:
            case {"function": {"strict": True, "name": str(name), "parameters": parameters}}:
                schemas[name] = Schema(parameters)
    return schemas


def _require_local_references(resolver: Any, resource: Any) -> None:
    from referencing.exceptions import Unresolvable

    match resource.contents:
        case {"$ref": str(reference)}:
            try:
                resolver.lookup(reference)
            except (Unresolvable, ValueError):
                raise _not_local(reference) from None
    for inner in resource.subresources():
        _require_local_references(resolver.in_subresource(inner), inner)


def _not_local(reference: str) -> BadInput:
    return BadInput(
        f"the request's schema refers to '{reference}', which is not in it",
        hint="forkgate fetches no schema: put it under $defs",
    )
