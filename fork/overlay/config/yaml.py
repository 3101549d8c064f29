"""YAML as typed values that know their lines. The wanted type decides, so `1.10` can be text."""

import re
from typing import Any

import msgspec
import msgspec.inspect as types
import yaml

from fork.errors import BadInput
from fork.limits import CONFIG_BYTES, CONFIG_DEPTH

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TOO_DEEP = f"is over the limit of {CONFIG_DEPTH} levels of nesting"
_YamlPath = tuple[str | int, ...]
_NULLS = ("", "~", "null", "Null", "NULL")
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_WANTED = {
    types.StructType: "keys and values",
    types.DictType: "keys and values",
    types.ListType: "a list, such as [a, b]",
    types.StrType: "text (quote it if it starts with '{' or '[')",
    types.IntType: "a whole number",
    types.FloatType: "a number",
    types.BoolType: "true or false",
}


def compose(lines: list[str], label: str) -> yaml.Node:
    """The YAML's tree of nodes, once it is seen to be valid and of a safe size."""
    text = "\n".join(lines) + "\n"
    if bad := re.search("[\ud800-\udfff]", text):
        line = text.count("\n", 0, bad.start()) + 1
        raise BadInput("is not UTF-8", hint="save it as UTF-8", file=label, line=line)
    try:
        _check_size(text, label)
        root: yaml.Node | None = yaml.compose(text, Loader=_Loader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        if "nesting depth" in str(error):  # libyaml looks ahead, and may meet its own limit first
            raise _too_large(_TOO_DEEP, label, mark.line + 1 if mark else 1) from None
        raise BadInput(
            f"is not valid YAML: {getattr(error, 'problem', None) or str(error).splitlines()[0]}",
            hint="check the indentation there, and quote text that holds ': ', '{' or '#'",
            file=label,
            line=min(mark.line + 1, len(lines)) if mark else None,
        ) from None
    if root is None:
        raise BadInput("is empty", hint="see `fork init` for a start", file=label, line=1)
    return root


class Decoder:
    """After `decode`, `nodes` and `keys` say where in the file each value and its key stand."""

    def __init__(self, label: str) -> None:
        self._label = label
        self.nodes: dict[_YamlPath, yaml.Node] = {}
        self.keys: dict[_YamlPath, yaml.Node] = {}

    def decode(self, node: yaml.Node, wanted: types.Type, where: _YamlPath = ()) -> Any:
        self.nodes[where] = node
        while isinstance(wanted, types.Metadata):
            wanted = wanted.type
        match wanted, node:
            case types.UnionType(), _:
                return self._one_of(node, wanted, where)
            case types.AnyType(), _:
                return self._json(node, where)
            case types.StructType(), yaml.MappingNode():
                return self._struct(node, wanted, where)
            case types.DictType(), yaml.MappingNode():
                pairs = self._pairs(node, where).items()
                return {k: self.decode(v, wanted.value_type, (*where, k)) for k, v in pairs}
            case types.ListType(), yaml.SequenceNode():
                items = enumerate(node.value)
                return [self.decode(item, wanted.item_type, (*where, i)) for i, item in items]
            case _, yaml.ScalarNode() if (value := _scalar(node.value, wanted)) is not None:
                return value
        raise self._error(f"{_name(where)} must be {_describe(wanted)}", "correct it", node)

    def _one_of(self, node: yaml.Node, wanted: types.UnionType, where: _YamlPath) -> Any:
        if wanted.includes_none and _is_null(node):
            return None
        choices = [choice for choice in wanted.types if not isinstance(choice, types.NoneType)]
        shape: dict[type, tuple[type, ...]] = {
            yaml.MappingNode: (types.StructType, types.DictType),
            yaml.SequenceNode: (types.ListType,),
        }
        fitting = [
            choice
            for choice in choices
            if isinstance(choice, shape.get(type(node), ()))
            or (isinstance(node, yaml.ScalarNode) and _scalar(node.value, choice) is not None)
        ]
        return self.decode(node, (fitting or choices)[0], where)

    def _json(self, node: yaml.Node, where: _YamlPath) -> Any:
        """JSON's own types only: `no` and `2026-01-02` stay text."""
        if isinstance(node, yaml.MappingNode):
            return self.decode(node, types.DictType(types.StrType(), types.AnyType()), where)
        if isinstance(node, yaml.SequenceNode):
            return self.decode(node, types.ListType(types.AnyType()), where)
        if _is_null(node):
            return None
        plain = isinstance(node, yaml.ScalarNode) and not node.style
        if plain and (
            node.value.lower() in ("true", "false") or _JSON_NUMBER.fullmatch(node.value)
        ):
            return msgspec.json.decode(node.value.lower())
        return node.value

    def _struct(self, node: yaml.MappingNode, wanted: types.StructType, where: _YamlPath) -> Any:
        fields = {field.encode_name: field for field in wanted.fields}
        values = {}
        for key, value in self._pairs(node, where).items():
            if key not in fields:
                raise self._unknown_key(key, list(fields), where)
            if not _is_null(value) or isinstance(fields[key].type, types.AnyType):
                values[key] = self.decode(value, fields[key].type, (*where, key))
        own_key = self.keys.get(where, node)
        if lacking := [
            key for key, field in fields.items() if field.required and key not in values
        ]:
            raise self._error(f"{_name(where)} lacks `{lacking[0]}`", "add it", own_key)
        try:
            return msgspec.convert(values, wanted.cls)
        except msgspec.ValidationError as error:
            problem, _, path = str(error).partition(" - at `$.")
            # msgspec names the field last; a section's own ValueError may name it first, in ticks.
            at = (*where, re.split(r"\W", path or problem.removeprefix("`"))[0])
            message = f"{_name(at if path else where)}: {problem}"
            raise self._error(message, "correct it", self.keys.get(at, own_key)) from None

    def _pairs(self, node: yaml.MappingNode, where: _YamlPath) -> dict[str, yaml.Node]:
        merged: dict[str, yaml.Node] = {}
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error("a key must be text", "quote it", key)
            if key.tag == "tag:yaml.org,2002:merge":
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(source, yaml.MappingNode):
                        raise self._error("`<<` needs keys and values", "name an anchor", key)
                    merged = self._pairs(source, where) | merged
            elif key.value in own:
                first = own[key.value][0].start_mark.line + 1
                problem = f"`{key.value}` is repeated; it is already on line {first}"
                raise self._error(problem, "keep one of the two", key)
            else:
                own[key.value] = key, value
        self.keys |= {(*where, name): key for name, (key, _) in own.items()}
        return merged | {name: value for name, (_, value) in own.items()}

    def _unknown_key(self, key: str, valid: list[str], where: _YamlPath) -> BadInput:
        import difflib

        nearest = difflib.get_close_matches(key.lower(), valid, n=1, cutoff=0)[0]
        return self._error(
            f"unknown key `{key}` in {_name(where)}; the nearest valid key is `{nearest}`",
            f"the keys here are {', '.join(valid)}",
            self.keys[*where, key],
        )

    def _error(self, message: str, hint: str, node: yaml.Node) -> BadInput:
        return BadInput(message, hint=hint, file=self._label, line=node.start_mark.line + 1)


def _check_size(text: str, label: str) -> None:
    """Measure the document, aliases expanded, before anything recurses into it."""
    anchors: dict[str | None, tuple[int, int]] = {}  # how many values, how many levels
    unclosed: list[tuple[str | None, int, int]] = []  # anchor, values before it, levels inside
    values = 0
    for event in yaml.parse(text, Loader=_Loader):
        levels = 0
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, values, 0))
            anchors[event.anchor] = (1, CONFIG_DEPTH + 1)  # an alias to it from inside never ends
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before, inside = unclosed.pop()
            levels = inside + 1
            anchors[anchor] = (values - before, levels)
        elif isinstance(event, yaml.AliasEvent):
            repeated, levels = anchors.get(event.anchor, (1, 0))
            values += repeated
        elif isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = (len(event.value) + 1, 0)
            values += len(event.value) + 1
        if unclosed and levels > unclosed[-1][2]:
            unclosed[-1] = (*unclosed[-1][:2], levels)
        if len(unclosed) + levels > CONFIG_DEPTH:
            problem = _TOO_DEEP
        elif values > 2 * CONFIG_BYTES:
            problem = "is over the limit of 1 MiB once its aliases are expanded"
        else:
            continue
        raise _too_large(problem, label, event.start_mark.line + 1 if event.start_mark else 1)


def _too_large(problem: str, label: str, line: int) -> BadInput:
    hint = "move large request bodies to files, with body_file"
    return BadInput(problem, hint=hint, file=label, line=line)


def _scalar(text: str, wanted: types.Type) -> str | float | None:
    match wanted:
        case types.Metadata():
            return _scalar(text, wanted.type)
        case types.StrType():
            return text
        case types.LiteralType():
            return next((value for value in wanted.values if str(value) == text), None)
        case types.BoolType():
            return _SWITCHES.get(text.lower())
        case types.IntType() if re.fullmatch(r"-?[0-9][0-9_]{0,17}", text):
            return int(text.replace("_", ""))
        case types.FloatType() if re.fullmatch(r"-?[0-9]*\.?[0-9]+", text):
            return float(text)
    return None


def _is_null(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style and node.value in _NULLS


def _describe(wanted: types.Type) -> str:
    if isinstance(wanted, types.LiteralType):
        return " or ".join(map(str, wanted.values))
    return _WANTED[type(wanted)]


def _name(where: _YamlPath) -> str:
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in where)
    return f"`{path[1:]}`" if where else "the file"
