"""Empty stand-ins for the Python functions that a change adds.

A test that merely imports a new function fails on the old code, whatever the function does. Given an empty one of
that name, it fails only if it asks for some behaviour.
"""

import ast
import posixpath
import re
from collections.abc import Callable, Collection
from functools import partial

_VALID_WHEN_EMPTY = re.compile(r"\.(?:py|[cm]?js|ts|rb|pl|lua|php|sh|bash|awk|sed|sql|css|toml|ini|txt|md|jsonl)$")
_WORD = re.compile(r"[A-Za-z_]\w*")
_COMMENT = re.compile(r"(?:^|\s)(?://|# ).*")
_JAVASCRIPT_DEFINITION = re.compile(
    r"^(?P<export>export )?(?:(?:async )?function\*? ?|const |let |class |(?:module\.)?exports\.)(?P<name>\w+)",
    re.MULTILINE,
)
# func (c *Cart) Total(rate int) (int, error) {
_GO_FUNCTION = re.compile(r"^(?P<head>func (?:\([^)]*\) )?(?P<name>\w+)\([^()]*\)(?P<results>[^{\n]*))\{", re.MULTILINE)
_GO_PACKAGE = re.compile(r"^package \w+", re.MULTILINE)
_RUST_FUNCTION = re.compile(r"^(?P<head>(?:pub\S* )?fn (?P<name>\w+)[^{;]*)\{", re.MULTILINE)
# const char *name(int id) {    or, in a header, the same with a semicolon
_C_FUNCTION = re.compile(r"^(?P<head>\w[\w *]*[ *](?P<name>\w+)\([^()]*\))\s*(?P<end>[{;])", re.MULTILINE)

_MAIN_GUARD = re.compile(r"^if __name__ ==|\Z", re.MULTILINE)


def names_used(tests: str) -> set[str]:
    """Return the words in the text of some tests, bar those in comments."""
    return set(_WORD.findall(_COMMENT.sub("", tests)))


def new_names(old: str, new: str, used: Collection[str]) -> set[str]:
    """Return the words of `used` that only the new file has. No other name may be stubbed, or old code would break."""
    return (names_used(new) - names_used(old)).intersection(used)


def add_stubs(path: str, old: str, new: str, wanted: Collection[str]) -> str:
    """Return `old` with an empty definition of each name in `wanted` that `new` defines."""
    add = _BY_SUFFIX.get(posixpath.splitext(path)[1])
    if add is None or not wanted:
        return old
    return add(old, new, wanted)


def emptied(path: str, text: str) -> str | None:
    """Return a valid file of the same kind that does and holds nothing, or None if no such form is known."""
    if text.startswith("#!"):
        return text.partition("\n")[0] + "\n"
    if _VALID_WHEN_EMPTY.search(path):
        return ""
    if path.endswith(".json"):
        return "[]\n" if text.lstrip().startswith("[") else "{}\n"
    return None


def _add_python(old: str, new: str, wanted: Collection[str]) -> str:
    module = parse_python(new)
    if module is None:
        return old
    lines = []
    for node in module.body:
        if isinstance(node, ast.ClassDef):
            lines += _python_class(node, wanted, old)
        else:
            lines += [f"{name} = lambda *_, **__: None" for name in _names_bound(node) if name in wanted]
    if not lines:
        return old
    return append_to_python_module(old, lines)


def _python_class(node: ast.ClassDef, wanted: Collection[str], old: str) -> list[str]:
    name = node.name
    lines = []
    if name in wanted:
        lines.append(f"{name} = type({name!r}, (), {{'__init__': lambda *_, **__: None}})")
    elif not re.search(rf"^class {name}\b", old, re.MULTILINE):
        return []
    members = []
    for statement in node.body:
        members += [member for member in _names_bound(statement) if member in wanted]
    for member in members:
        # The old class may inherit it.
        lines.append(f"if not hasattr({name}, {member!r}): {name}.{member} = lambda *_, **__: None")
    return lines


def _names_bound(node: ast.stmt) -> list[str]:
    match node:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.AnnAssign(target=ast.Name(id=name)):
            return [name]
        case ast.Assign(targets=[ast.Name(id=name)]):
            return [name]
        case ast.ImportFrom(level=level, names=aliases) if level:  # a package that exports its module's names
            return [alias.asname or alias.name for alias in aliases]
    return []


def _add_javascript(old: str, new: str, wanted: Collection[str], signature: str = "()") -> str:
    stubs = {}
    for definition in _definitions(_JAVASCRIPT_DEFINITION, new, wanted):
        name = definition["name"]
        if re.search(r"^export ", new, re.MULTILINE):
            stubs[name] = f"export function {name}{signature} {{}}"
        else:
            stubs[name] = f"module.exports.{name} = function () {{}};"
    return _append(old, list(stubs.values()))


def _add_go(old: str, new: str, wanted: Collection[str]) -> str:
    stubs = []
    for function in _definitions(_GO_FUNCTION, new, wanted):
        results = function["results"].strip().removeprefix("(").removesuffix(")").split(",")
        zeros = [f"*new({result.split()[-1]})" for result in results if result.strip()]
        statement = f"return {', '.join(zeros)}".strip()
        stubs.append(f"{function['head']}{{ {statement} }}")
    package = _GO_PACKAGE.search(new)
    if stubs and package and not old:
        old = f"{package[0]}\n"
    return _append(old, stubs)


def _add_rust(old: str, new: str, wanted: Collection[str]) -> str:
    functions = _definitions(_RUST_FUNCTION, new, wanted)
    return _append(old, [f"#[allow(unused)]\n{function['head']}{{ Default::default() }}" for function in functions])


def _add_c(old: str, new: str, wanted: Collection[str]) -> str:
    stubs = []
    for function in _definitions(_C_FUNCTION, new, wanted):
        head = function["head"]
        if function["end"] == ";":
            stubs.append(f"{head};")
        elif re.match(r"void \w", head):
            stubs.append(f"{head} {{}}")
        else:
            stubs.append(f"{head} {{ return 0; }}")
    return _append(old, stubs)


def _definitions(pattern: re.Pattern[str], text: str, wanted: Collection[str]) -> list[re.Match[str]]:
    return [definition for definition in pattern.finditer(text) if definition["name"] in wanted]


def _append(text: str, stubs: list[str]) -> str:
    return text + "".join(f"\n{stub}\n" for stub in stubs)


_BY_SUFFIX: dict[str, Callable[[str, str, Collection[str]], str]] = {
    ".py": _add_python,
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx"), _add_javascript),
    **dict.fromkeys((".ts", ".tsx"), partial(_add_javascript, signature="(..._: any[]): any")),
    ".go": _add_go,
    ".rs": _add_rust,
    ".c": _add_c,
    ".h": _add_c,
}


def parse_python(text: str) -> ast.Module | None:
    """Return the module's syntax tree, or None if this interpreter cannot read it."""
    try:
        return ast.parse(text.removeprefix("\ufeff"))
    except (SyntaxError, ValueError):
        return None


def append_to_python_module(text: str, lines: list[str]) -> str:
    """Return the module with `lines` at its end, but before any `if __name__`, and hidden from linters."""
    guard = _MAIN_GUARD.search(text)
    assert guard, "the end of the text always matches"
    quiet_lines = [f"{line}  # type: ignore" for line in lines]
    addition = "\n".join(["", "", "# fmt: off", "# flake8: noqa", *quiet_lines, ""])
    return text[: guard.start()] + addition + text[guard.start() :]
