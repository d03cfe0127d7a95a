"""The docstrings under a record's fields. Python does not keep them, so its source is read."""

import ast
import functools
import inspect
import itertools
import sys


def field_docs(record: type) -> dict[str, str]:
    docs = {}
    for base in reversed(record.__mro__[:-1]):
        for field, following in itertools.pairwise(_classes(base.__module__)[base.__name__].body):
            match field, following:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(doc))):
                    docs[name] = " ".join(doc.split())
    return docs


@functools.cache
def _classes(module: str) -> dict[str, ast.ClassDef]:
    statements = ast.parse(inspect.getsource(sys.modules[module])).body
    return {found.name: found for found in statements if isinstance(found, ast.ClassDef)}
