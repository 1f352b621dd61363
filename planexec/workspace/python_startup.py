"""Makes editable installs of the main checkout import the copy's code instead.

This file is copied into a folder on PYTHONPATH as `sitecustomize.py`, which Python runs once it has read every
`.pth` file. It runs in the project's own interpreters, so it keeps to the standard library of Python 3.6.

The main checkout's paths are replaced and not just outranked, so that a deleted module fails to import.
"""

import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))


def read_roots() -> "list[str]":
    """Return the main checkout and the copy."""
    with open(os.path.join(HERE, "roots"), "rb") as file:
        return os.fsdecode(file.read()).split("\0")


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + os.sep)


def redirect_imports(main_root: str, copy_root: str) -> None:
    def moved(path: str) -> str:
        if not os.path.isabs(path):
            return path
        real = os.path.realpath(path)
        if is_within(real, copy_root) or not is_within(real, main_root):
            return path
        return copy_root + real[len(main_root) :]

    sys.path[:] = map(moved, sys.path)
    for name, module in list(sys.modules.items()):
        for table in import_tables(name, module):
            for package, places in table.items():
                if isinstance(places, str):
                    table[package] = moved(places)
                else:
                    table[package] = [moved(place) for place in places]


def import_tables(name: str, module: object) -> "list[dict[str, str | list[str]]]":
    """Return the tables from package to path that `module` holds, if it is the import hook of an editable install."""
    if name.startswith("__editable__"):  # setuptools
        return [getattr(module, "MAPPING", {}), getattr(module, "NAMESPACES", {})]
    if name == "editables.redirector":  # hatchling and pdm
        finder = getattr(module, "RedirectingFinder", None)
        return [getattr(finder, "_redirections", {})]
    return []


def run_hidden_sitecustomize() -> None:
    """Run the `sitecustomize` that Python would have found without this one."""
    this_module = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this_module)


def main() -> None:
    main_root, copy_root = read_roots()
    sys.path[:] = [entry for entry in sys.path if entry != HERE]
    redirect_imports(main_root, copy_root)
    try:
        run_hidden_sitecustomize()
    finally:
        redirect_imports(main_root, copy_root)  # it may have added paths of its own


if __name__ == "sitecustomize":
    main()
