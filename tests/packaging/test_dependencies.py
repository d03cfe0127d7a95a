"""What the product imports is what it declares."""

import ast
import re
import sys
import tomllib
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = {name: each for name, each in PROJECT["optional-dependencies"].items() if name != "dev"}
FOR_USERS_TESTS = {"pytest"}


def names(requirements):
    return {re.match(r"[\w.-]+", each)[0].lower().replace("_", "-") for each in requirements}


def imported_packages():
    found = set()
    for path in (ROOT / "trilogue").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                found |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                found.add(node.module)
    return {name.partition(".")[0] for name in found} - {"trilogue", *sys.stdlib_module_names}


def test_every_import_is_declared_and_every_dependency_is_imported():
    required = names(PROJECT["dependencies"])
    declared = required.union(*map(names, EXTRAS.values()))
    distributions = metadata.packages_distributions()
    homes = {name: names(distributions[name]) for name in imported_packages() - FOR_USERS_TESTS}
    assert [name for name, home in homes.items() if not home & declared] == []
    assert required <= set().union(*homes.values())
