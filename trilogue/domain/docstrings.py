"""The docstrings under a record's fields. Python does not keep them, so its source is read."""

import ast
import functools
import inspect
import itertools
import sys

import attrs


def field_docs(record: type) -> dict[str, str]:
    """Each documented field's text on one line, inherited fields included."""
    docs = {}
    for base in filter(attrs.has, reversed(record.__mro__)):
        for pair in itertools.pairwise(_classes(base.__module__)[base.__name__].body):
            match pair:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(doc))):
                    docs[name] = " ".join(doc.split())
    return docs


@functools.cache
def _classes(module: str) -> dict[str, ast.ClassDef]:
    statements = ast.parse(inspect.getsource(sys.modules[module])).body
    return {found.name: found for found in statements if isinstance(found, ast.ClassDef)}
