"""Makes editable installs of the main checkout import the copy's code instead.

This file is copied into a folder on PYTHONPATH as `sitecustomize.py`, which Python runs once it has read every
`.pth` file. It runs in the project's own interpreters, so it keeps to the standard library of Python 3.6.

The main checkout's paths are replaced and not just outranked, so that a deleted module fails to import.
"""

import os
import site
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
INSTALLER_MODULES = ("pip", "python.get_interpreter_info")  # the second is how uv looks at an interpreter


def read_roots() -> "list[str]":
    """Return the main checkout and the copy."""
    with open(os.path.join(HERE, "roots"), "rb") as file:
        return os.fsdecode(file.read()).split("\0")


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + os.sep)


def is_installed_package(path: str, main_root: str) -> bool:
    """Return whether `path` belongs to an interpreter or virtualenv that is kept in the main checkout."""
    if "site-packages" in path[len(main_root) :].split(os.sep):
        return True
    for prefix in (sys.prefix, sys.base_prefix):
        folder = os.path.realpath(prefix)
        if is_within(path, folder) and not is_within(main_root, folder):
            return True
    return False


def is_in_separate_clone(path: str, main_root: str, copy_root: str) -> bool:
    """Return whether `path`, from the root, is in another repository that was cloned into the main checkout alone."""
    while path:
        if os.path.isdir(os.path.join(main_root, path, ".git")):
            return not os.path.exists(os.path.join(copy_root, path))
        path = os.path.dirname(path)
    return False


def link_tree_source(folder: str) -> str:
    """Return the source folder behind the tree of links that setuptools builds for a strict editable install."""
    for parent, _, names in os.walk(folder):
        for name in names:
            link = os.path.join(parent, name)
            ending = link[len(folder) :]
            original = os.path.realpath(link)
            if original != link and original.endswith(ending):
                return original[: -len(ending)]
    return folder


def redirect_imports(main_root: str, copy_root: str) -> None:
    def moved(path: str) -> str:
        if not os.path.isabs(path):
            return path
        real = os.path.realpath(path)
        if is_within(real, copy_root) or not is_within(real, main_root) or is_installed_package(real, main_root):
            return path
        if is_in_separate_clone(os.path.relpath(real, main_root), main_root, copy_root):
            return path
        if os.path.basename(real).startswith("__editable__."):
            real = link_tree_source(real)
        return copy_root + real[len(main_root) :]

    # What PYTHONPATH still names in the main checkout was left there on purpose.
    chosen = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    for index, entry in enumerate(sys.path):
        if entry not in chosen:
            sys.path[index] = moved(entry)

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


def stand_in_for(prefix: str, startup_folder: str = HERE) -> str:
    """Return where the stand-in for a Python installation is, if it has one. See `interpreters`."""
    return os.path.join(startup_folder, "interpreters") + prefix


def pass_for_the_original() -> None:
    """Make a stand-in and its original alike: each has the original's prefix, and starts the stand-in as a child."""
    prefix = os.path.realpath(sys.prefix)
    stand_ins = stand_in_for("")
    if is_within(prefix, stand_ins):
        prefix = prefix[len(stand_ins) :]
        site.PREFIXES[:] = [prefix]
        sys.prefix = sys.exec_prefix = prefix
    program = os.path.join(prefix, "bin", os.path.basename(sys.executable or ""))
    if os.path.isfile(stand_in_for(program)):
        sys.executable = stand_in_for(program)
        sys.meta_path.insert(0, InstallerWatch(program))


class InstallerWatch:
    """Shows pip and uv the original interpreter, whose path they write into scripts that outlast the stand-in."""

    def __init__(self, original: str) -> None:
        self._original = original

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in INSTALLER_MODULES:
            sys.executable = self._original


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
    pass_for_the_original()
    redirect_imports(main_root, copy_root)
    try:
        run_hidden_sitecustomize()
    finally:
        redirect_imports(main_root, copy_root)  # it may have added paths of its own


if __name__ == "sitecustomize":
    main()
