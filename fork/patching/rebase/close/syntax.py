"""What a parser can tell of a merged file. The parsers are loaded only when one is needed."""

import json
import re
import warnings
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from itertools import accumulate, islice
from posixpath import splitext
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

# The kinds of node. The grammars name them nearly alike.
_EXPRESSION = (
    r"expression$|operator$|comprehension$|^concatenated|assignment$|_declarator$|_type$"
    r"|^(attribute|call|subscript|pair|keyword_argument|return_statement|preproc_arg)$"
)
_FUNCTION = r"function|method|lambda|closure|func_literal|constructor"
_IMPORT = r"^(import_(from_)?statement|import_declaration|use_declaration|preproc_include)$"
_IMPORT_DEPTH = 7  # nodes from a name up to its import, at most
_PARAMETERS = r"parameters$|^(typed_parameter|as_pattern_target|global_statement)$"
_WRAPPER = r"pattern$|^(pattern_list|expression_list|tuple|list)$"
_DECLARES_LEFT = r"^(assignment|short_var_declaration|for_\w+|range_clause)$"
_USES_NAME = r"^(keyword_argument|scoped_\w+|qualified_identifier|method_invocation)$"


class Source:
    """One version of a file, parsed."""

    def __init__(self, lines: list[bytes], grammar: object) -> None:
        from tree_sitter import Language, Parser

        self.data = b"".join(lines)
        self._starts = [0, *accumulate(map(len, lines))]
        self._tree = Parser(Language(grammar)).parse(self.data)

    @cached_property
    def errors(self) -> int:
        """Macros and new syntax leave some in sound code, so compare this between versions."""
        count, waiting = 0, [self._tree.root_node]
        while waiting:
            node = waiting.pop()
            count += node.is_error or node.is_missing
            waiting += (child for child in node.children if child.has_error or child.is_missing)
        return count

    def is_within_expression(self, line: int) -> bool:
        """Do this line and the one above belong to one expression, or to one string of data?"""
        seam = self._starts[line]
        above = len(self.data[:seam].rstrip())
        below = len(self.data) - len(self.data[seam:].lstrip())
        if not above or below == len(self.data):
            return False
        node = self._node_at(above - 1, below + 1)
        if "string" in node.type and node.type != "concatenated_string":
            return False
        is_list = any(child.type == "," for child in node.children) or "array" in node.type
        has_body = node.child_by_field_name("body") or node.child_by_field_name("consequence")
        return bool(re.search(_EXPRESSION, node.type)) and not (is_list or has_body)

    def nesting(self, line: int) -> list[bytes]:
        """The kinds of construct that began above the line and hold it. Indentation shows neither
        a string, a comment nor an `#if`."""
        text = self.data[self._starts[line] : self._starts[line + 1]]
        start = self._starts[line] + len(text) - len(text.lstrip())
        return [
            self._first_line(node) if node.type.startswith("preproc_") else node.type.encode()
            for node in _outwards(self._node_at(start, start + 1))
            if node.start_byte < self._starts[line] and node.parent
            # These begin with their first statement, whichever that is.
            if node.type not in ("block", "statement_list", "decorated_definition", "ERROR")
        ]

    def unbound(self, names: Collection[bytes]) -> set[bytes]:
        """Those of `names` that are used where nothing in the file defines or imports them."""
        return {name for name in names if self._is_unbound(name)}

    def needs(self, name: bytes, lines: Collection[int]) -> bool:
        """Does the code in `lines` use or import the name, which the file does not define?"""
        nodes = list(self._occurrences(name))
        is_used = any(node.start_point[0] in lines for node in nodes)
        return is_used and not any(_binds(node) and not _is_imported(node) for node in nodes)

    def _is_unbound(self, name: bytes) -> bool:
        bound, used = set(), []
        for node in self._occurrences(name):
            if _is_member(node):
                continue
            scopes = [each.id for each in _outwards(node) if _is_function(each)]
            if not _binds(node):
                used += [scopes] if node.type in ("identifier", "type_identifier") else []
            elif (scope := _scope_of_binding(node, scopes)) is None:
                return False
            else:
                bound.add(scope)
        return any(bound.isdisjoint(scopes) for scopes in used)

    def _occurrences(self, name: bytes) -> Iterator["Node"]:
        """Not in comments, nor in any string but that of an import."""
        for word in re.finditer(rb"%s\b(?<!\w%s)" % (name, name), self.data):
            node = self._node_at(*word.span())
            if node.type.endswith("identifier") or ("string" in node.type and _is_imported(node)):
                yield node

    def _node_at(self, start: int, end: int) -> "Node":
        root = self._tree.root_node
        return root.descendant_for_byte_range(start, end) or root

    def _first_line(self, node: "Node") -> bytes:
        return self.data[node.start_byte : node.end_byte].partition(b"\n")[0].strip()


def grammar_for(path: str) -> object | None:
    match splitext(path)[1]:
        case ".py" | ".pyi":
            from tree_sitter_python import language
        case ".c":
            from tree_sitter_c import language
        case ".h" | ".cc" | ".cpp" | ".cxx" | ".hh" | ".hpp" | ".cu" | ".cuh":
            from tree_sitter_cpp import language
        case ".go":
            from tree_sitter_go import language
        case ".rs":
            from tree_sitter_rust import language
        case ".java":
            from tree_sitter_java import language
        case ".js" | ".jsx" | ".mjs" | ".cjs":
            from tree_sitter_javascript import language
        case ".ts" | ".mts" | ".cts":
            from tree_sitter_typescript import language_typescript as language
        case ".tsx":
            from tree_sitter_typescript import language_tsx as language
        case _:
            return None
    return language()


def loads(path: str, data: bytes) -> bool:
    """False if the format's own reader refuses it. For Python that is stricter than a grammar."""
    import tomllib

    import yaml

    readers: dict[str, Callable[[bytes], object]] = {
        ".py": lambda data: compile(data, "merged", "exec", dont_inherit=True),
        ".json": json.loads,
        ".toml": lambda data: tomllib.loads(data.decode()),
        **dict.fromkeys((".yaml", ".yml"), lambda data: list(yaml.parse(data, yaml.SafeLoader))),
    }
    try:
        with warnings.catch_warnings(action="ignore"):
            readers.get(splitext(path)[1], bytes)(data)
    except (SyntaxError, ValueError, RecursionError, MemoryError, yaml.YAMLError):
        return False
    return True


def _outwards(node: "Node | None") -> Iterator["Node"]:
    while node:
        yield node
        node = node.parent


def _is_function(node: "Node") -> bool:
    return bool(node.child_by_field_name("body") and re.search(_FUNCTION, node.type))


def _has_role(node: "Node", *fields: str) -> bool:
    parent = node.parent
    return bool(parent and any(node in parent.children_by_field_name(name) for name in fields))


def _is_member(node: "Node") -> bool:
    """`b` in `a.b` or `f(b=1)`, which is looked up in something else."""
    is_named = node.parent and re.match(_USES_NAME, node.parent.type) and _has_role(node, "name")
    return bool(is_named) or _has_role(node, "attribute", "field")


def _is_imported(node: "Node") -> bool:
    return any(re.match(_IMPORT, each.type) for each in islice(_outwards(node), _IMPORT_DEPTH))


def _binds(node: "Node") -> bool:
    if _is_member(node):
        return False
    if _is_imported(node):
        return not any(_has_role(each, "module_name", "source") for each in _outwards(node))
    while (
        node.parent and re.search(_WRAPPER, node.parent.type) and node.parent.type != "as_pattern"
    ):
        node = node.parent
    if not (parent := node.parent):
        return False
    if _has_role(node, "left"):
        return bool(re.match(_DECLARES_LEFT, parent.type))
    is_parameter = re.search(_PARAMETERS, parent.type) and not _has_role(node, "type")
    return bool(is_parameter) or _has_role(node, "name", "declarator", "pattern", "parameter")


def _scope_of_binding(node: "Node", scopes: list[int]) -> int | None:
    """A function's own name belongs outside it, and its parameters and variables inside."""
    for outer in _outwards(node):
        if _is_function(outer):
            return next(iter(scopes[1:]), None)
        if not _has_role(outer, "name", "declarator"):
            break
    return next(iter(scopes), None)
