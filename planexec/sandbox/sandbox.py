"""A run's sandbox: what its commands may touch, and the shell line that starts one of them."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from planexec.config import claude_files
from planexec.config.credentials import Credentials
from planexec.config.layers import user_file
from planexec.config.schema import Settings
from planexec.project import Project, claude_home, user_state_dir
from planexec.sandbox import places, proof
from planexec.sandbox.bubblewrap import TEMPORARY, Bubblewrap
from planexec.sandbox.confinement import Access, Confinement, Guards, Mechanism, Mount, parents_of
from planexec.sandbox.seatbelt import Seatbelt
from planexec.store.git import Git

# These tools fail if they cannot write their caches, which they keep in the tree.
_CACHES_IN_TREE = ("RUFF_CACHE_DIR", "MYPY_CACHE_DIR", "COVERAGE_FILE", "CARGO_TARGET_DIR")


class Sandbox:
    """Until `turn_on` has succeeded it confines nothing, and only keeps the model's credentials from commands."""

    def __init__(self, origin: Project, settings: Settings, folder: Path) -> None:
        """`origin` is the user's own tree. `folder` is made for the sandbox's files, and removed by `close`."""
        self.folder = folder.resolve()
        self.claudes_temporary = self.folder / "claude"
        """Claude Code has each command write its last working directory here."""
        self.environment = claude_files.environment(origin)
        self.credentials = Credentials(self.environment, settings.key_variables)
        self.mechanism: Mechanism | None = None
        self.has_network = settings.network
        self._origin = origin
        self._settings = settings
        self._denied: dict[Path, dict[Path, Access]] = {}
        self._mounts: dict[Path, Mount] = {}
        self._caches_made: list[Path] = []
        self._proof: Future[Mechanism] | None = None
        # Which of these exist is looked at for each command.
        self._caches = places.caches(self.environment)
        self._credential_stores = places.credential_stores(self.environment)
        self._kept = [origin.root, origin.main_root, user_state_dir(), claude_home(), user_file()]
        shutil.rmtree(self.folder, ignore_errors=True)  # left by a run that was killed
        self.claudes_temporary.mkdir(parents=True, mode=0o700)

    @property
    def is_on(self) -> bool:
        return self.mechanism is not None

    @property
    def can_mount(self) -> bool:
        """Say whether a copy can stand at the tree's path. It must not hide the sandbox's own files."""
        return isinstance(self.mechanism, Bubblewrap) and not self.folder.is_relative_to(self._origin.root)

    def add_mount(self, mount: Mount) -> None:
        """Show the copy at its other places to every command that is run in it."""
        self._mounts[mount.copy] = mount

    def start_proof(self) -> Future[Mechanism]:
        """Begin to prove, in a thread, that commands can be confined here. `turn_on` then has less to wait for."""
        if self._proof is None:
            pool = ThreadPoolExecutor(1)
            self._proof = pool.submit(self._prove)
            pool.shutdown(wait=False)
        return self._proof

    def turn_on(self) -> Mechanism:
        """Confine commands from now on, or raise Unavailable if the proof fails."""
        self.mechanism = self.start_proof().result()
        return self.mechanism

    @property
    def sees_a_command_running(self) -> bool:
        return self.mechanism is not None and self.mechanism.sees_a_command_running

    def stop_background_commands(self) -> bool:
        return self.mechanism is not None and self.mechanism.stop_background_commands()

    def close(self) -> None:
        if self._proof and not self._proof.exception():  # which waits for a proof that is under way
            self._proof.result().close()
        for cache in self._caches_made:
            with suppress(OSError):  # it has been used
                cache.rmdir()
        shutil.rmtree(self.folder, ignore_errors=True)

    def for_reading(self, tree: Project) -> Confinement:
        """Return the confinement of a command that must leave `tree` as it is."""
        paths = self._paths_outside()
        paths |= dict.fromkeys(self._named_writable(tree), Access.WRITE)
        paths = {path: access for path, access in paths.items() if not path.is_relative_to(tree.root)}
        paths[tree.root] = Access.READ
        return Confinement(paths=self._with_denials(paths, tree))

    def for_writing(self, tree: Project, guards: Guards, *, may_linger: bool = False) -> Confinement:
        """Return the confinement of a command that may change `tree`, bar what is guarded."""
        paths = self._paths_outside()
        paths[tree.root] = Access.WRITE
        named = self._named_writable(tree)
        ignored = [tree.root / path for path in guards.read_only]
        read_only = [path for path in ignored if not any(path.is_relative_to(folder) for folder in named)]
        read_only += places.existing([tree.root / ".git", *places.claude_config_paths(tree)])
        paths |= dict.fromkeys(read_only, Access.READ)
        paths |= dict.fromkeys(named, Access.WRITE)
        paths |= dict.fromkeys(self._make_caches(tree.root / path for path in guards.caches), Access.WRITE)
        paths = self._with_denials(paths, tree)
        _pin_parents(paths, tree.root)
        return Confinement(paths=paths, may_linger=may_linger)

    def launcher(self, confinement: Confinement | None, tree: Project, *, start: Path | None = None) -> str:
        """Return a shell line that runs its arguments as a command, confined unless `confinement` is None.

        In a copy that is mounted, the command can `start` at one of the other places.
        """
        variables: dict[str, str] = {}
        if confinement:
            assert self.mechanism, "only a sandbox that is on confines"
            variables = self._variables(confinement, tree, self.mechanism.temporary_folder)

        words = ["env"]
        for name in sorted(self._withheld(confined=confinement is not None) - variables.keys()):
            words += ["-u", name]
        words += [f"{name}={value}" for name, value in variables.items()]
        return f'exec {shlex.join(words)} {self._wrapping(confinement, self._mounts.get(tree.root), start)} "$@"'

    def secret_named_in(self, output: str, *, confined: bool) -> str | None:
        """Return a variable that the user has set, a command did not get, and the command's output asks for."""
        for name in sorted(self._withheld(confined=confined) & self.environment.keys()):
            last_words = "_".join(name.split("_")[-2:])  # Django reports DJANGO_SECRET_KEY as SECRET_KEY
            if _asks_for(name, output):
                return name
            if _asks_for(last_words, output) and Git(self._origin.root).ask("grep", "--quiet", "-Fe", name) is not None:
                return name
        return None

    def real_place_of(self, path: Path) -> Path | None:
        """Return where a file really is, if confined commands see it in a /tmp of their own."""
        mechanism = self.mechanism
        path = Path(os.path.normpath(path))
        if not isinstance(mechanism, Bubblewrap) or TEMPORARY not in path.parents:
            return None
        if any(path.is_relative_to(shown) for shown in mechanism.shown_from_temporary):
            return None
        place = Path(os.path.realpath(mechanism.private_temporary / path.relative_to(TEMPORARY)))
        if not place.is_relative_to(mechanism.private_temporary):
            return None  # a link that leads out
        if os.path.lexists(path) and not os.path.lexists(place):
            return None  # the user's own
        return place

    def _withheld(self, *, confined: bool) -> set[str]:
        """Return the variables that a command does not get as they are."""
        names = self.credentials.names
        if confined:
            names = {*names, *self.credentials.other_names, *self.credentials.cleaned}
        return names.difference(self._settings.pass_env)

    def _wrapping(self, confinement: Confinement | None, mount: Mount | None, start: Path | None) -> str:
        if mount and isinstance(self.mechanism, Bubblewrap):
            if confinement:
                return self.mechanism.shell_words(confinement, mount, start)
            return self.mechanism.mounting_words(mount, start)
        if confinement and self.mechanism:
            return self.mechanism.shell_words(confinement)
        return ""

    def _prove(self) -> Mechanism:
        mechanism = self._choose_mechanism()
        try:
            proof.prove(mechanism, self.folder / "proof", self._origin.root)
        except BaseException:
            mechanism.close()
            raise
        return mechanism

    def _choose_mechanism(self) -> Mechanism:
        if sys.platform == "darwin":
            return Seatbelt(network=self.has_network)
        needed = [self._origin.root, self._origin.main_root, self.folder, claude_home()]
        needed += [*places.existing(self._caches), *self._named_writable(self._origin)]
        return Bubblewrap(self.folder, needed, network=self.has_network)

    def _make_caches(self, caches: Iterable[Path]) -> list[Path]:
        """Make the folders that are missing, since a tool could not, and return all that are real ones."""
        folders = []
        for cache in caches:
            with suppress(OSError):
                cache.mkdir()
                self._caches_made.append(cache)
            if cache.is_dir() and not cache.is_symlink():
                folders.append(cache)
        return folders

    def _paths_outside(self) -> dict[Path, Access]:
        paths = dict.fromkeys(places.existing(self._caches), Access.WRITE)
        # They are named because one may lie in a cache, in a `writable` folder or in the tree.
        paths |= dict.fromkeys(places.existing(self._kept), Access.READ)
        paths[self.claudes_temporary] = Access.WRITE
        return paths

    def _named_writable(self, tree: Project) -> list[Path]:
        return places.existing(tree.workdir / os.path.expanduser(name) for name in self._settings.writable)

    def _with_denials(self, paths: dict[Path, Access], tree: Project) -> dict[Path, Access]:
        """Add the stores of credentials and what the user's rules deny. Nothing inside those stays open."""
        if tree.root not in self._denied:
            unwritable = dict.fromkeys(places.denied_to("Edit", self._origin, tree), Access.READ)
            unreadable = dict.fromkeys(places.denied_to("Read", self._origin, tree), Access.HIDDEN)
            self._denied[tree.root] = unwritable | unreadable
        stores = {path for path in places.existing(self._credential_stores) if not path.is_char_device()}
        stores.difference_update(self._named_writable(tree))
        denied = self._denied[tree.root] | dict.fromkeys(stores, Access.HIDDEN)

        needed = (tree.root, self.claudes_temporary)
        mount = self._mounts.get(tree.root)
        result = {}
        for path, access in (paths | denied).items():
            if mount and any(place in parents_of(path) for place in mount.places):
                continue  # the copy covers it
            around = [denied[parent] for parent in parents_of(path) if parent in denied]
            is_overridden = Access.HIDDEN in around or (bool(around) and access is Access.WRITE)
            if path in needed or not is_overridden:
                result[path] = access
        result[self.claudes_temporary] = Access.WRITE
        return result

    def _variables(self, confinement: Confinement, tree: Project, temporary: Path) -> dict[str, str]:
        variables = places.substitute_caches(self.environment, temporary)
        variables["TMPDIR"] = str(temporary)
        variables |= places.npm_settings_without_credentials(self.environment, self.folder)
        if (self._origin.main_root / ".git/lfs").is_dir():
            variables |= places.lfs_storage_in(temporary, self.environment)
        for name, cleaned in self.credentials.cleaned.items():
            if name not in self._settings.pass_env:
                variables[name] = cleaned
        if confinement.access_to(tree.root) is Access.READ:
            for name in _CACHES_IN_TREE:
                variables[name] = str(temporary / name.lower())
        if any(confinement.access_to(folder / ".venv") is Access.READ for folder in tree.folders):
            variables["UV_NO_SYNC"] = "1"
        return variables


def launcher_words(launcher: str) -> list[str]:
    """Return the words to put before a command to start it through a launcher."""
    return ["/bin/sh", "-c", launcher, "sh"]


def _asks_for(variable: str, output: str) -> bool:
    """Say whether output names a variable, other than in a list of variables and their values."""
    return bool(re.search(rf"(?<!\w){re.escape(variable)}(?![\w=])", output))


def _pin_parents(paths: dict[Path, Access], root: Path) -> None:
    """Name the folders above each guarded path too. A mount point cannot be renamed, so nothing can be moved away."""
    confinement = Confinement(paths=paths)
    for path, access in list(paths.items()):
        if access is Access.WRITE:
            continue
        for parent in parents_of(path):
            if root in parents_of(parent) and confinement.access_to(parent) is Access.WRITE:
                paths[parent] = Access.WRITE
