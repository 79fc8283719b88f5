"""Writes `api.md` from the docstrings of the public names: `python docs/build_api.py`."""

import ast
import importlib
import inspect
import re
import textwrap
from pathlib import Path
from typing import Any

PAGE = Path(__file__).with_name("api.md")
MODULES = """
    fedjax_guard .estimators .rpca .defenses .defenses.robust .attacks .federated .privacy
    .compression .elm .swarm .models
"""
_TOP = """\
# API reference

`python docs/build_api.py` builds this page from the docstrings. A command's `--help` lists its
flags, which are also the fields of `Config`.
"""
_SECTION = re.compile(r"^(\w+):\n((?:    .*\n?|\n(?=    ))+)", re.MULTILINE)
_WIDTH = 100


def page() -> str:
    """Gives the whole page."""
    modules = [importlib.import_module(name, "fedjax_guard") for name in MODULES.split()]
    links = (f"[`{m.__name__}`](#{m.__name__.replace('.', '')})" for m in modules)
    parts = [_TOP, " · ".join(links)]
    for module in modules:
        parts += [f"## `{module.__name__}`", _prose(module)]
        for name in module.__all__:
            parts += _entry(name, getattr(module, name))
    return "\n\n".join(part.strip() for part in parts if part) + "\n"


def _entry(name: str, value: Any) -> list[str]:
    """Describes a function, or a class and its methods. A type's other name has no docstring."""
    value = inspect.unwrap(value)
    if not getattr(value, "__module__", "").startswith("fedjax_guard"):
        return []
    (node,) = ast.parse(textwrap.dedent(inspect.getsource(value))).body
    parts = [f"### `{name}`", _signature(name, node), _prose(value)]
    for member in node.body if isinstance(node, ast.ClassDef) else ():
        if isinstance(member, ast.FunctionDef) and not member.name.startswith("_"):
            arguments = [each.partition(":")[0] for each in _parameters(member)[1:]]
            is_property = any("property" in ast.unparse(each) for each in member.decorator_list)
            call = member.name if is_property else f"{member.name}({', '.join(arguments)})"
            parts.append(f"**`.{call}`** {_markdown(ast.get_docstring(member) or '')}")
    return parts


def _signature(name: str, node: Any) -> str:
    """Writes the parameters as the source does, or for a record its fields."""
    if isinstance(node, ast.ClassDef):
        makers = [each for each in node.body if getattr(each, "name", "") == "__init__"]
        fields = [ast.unparse(each) for each in node.body if isinstance(each, ast.AnnAssign)]
        items, result = _parameters(makers[0])[1:] if makers else fields, ""
    else:
        items, result = _parameters(node), f" -> {ast.unparse(node.returns)}"
    line = f"{name}({', '.join(items)}){result}"
    if len(line) > _WIDTH:
        line = "\n".join([f"{name}(", *(f"    {item}," for item in items), f"){result}"])
    return f"```text\n{line}\n```" if items or result else ""


def _parameters(node: Any) -> list[str]:
    written = re.sub(r"(?<=\S)=", " = ", ast.unparse(node.args))
    return re.split(r", (?=\*|/|\w+: )", written) if written else []


def _prose(value: Any) -> str:
    return _markdown(inspect.cleandoc(value.__doc__ or ""))


def _markdown(docstring: str) -> str:
    """Turns Google-style sections into lists, and examples into blocks."""

    def section(found: re.Match) -> str:
        title, body = found[1], textwrap.dedent(found[2]).rstrip()
        if title == "Example":
            return f"```text\n{body}\n```\n"
        body = re.sub(r"^([\w*]+): ", r"- `\1`: ", re.sub(r"\n +", " ", body), flags=re.MULTILINE)
        return f"{title}:\n\n{body}\n"

    return _SECTION.sub(section, docstring)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
