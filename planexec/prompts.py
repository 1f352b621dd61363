"""Every word that planexec says to a model comes from a template.

Jinja is imported at first use, so that a run can load it while Claude Code starts.
"""

from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from planexec.errors import Invalid
from planexec.files import bundled, replace_surrogates

if TYPE_CHECKING:
    from jinja2 import Environment


def _make_environment(*folders: Path) -> "Environment":
    from jinja2 import FileSystemLoader, StrictUndefined, select_autoescape
    from jinja2.sandbox import SandboxedEnvironment

    return SandboxedEnvironment(
        loader=FileSystemLoader(folders, encoding="utf-8-sig"),
        undefined=StrictUndefined,
        autoescape=select_autoescape(["html"]),
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


@cache
def _bundled_environment() -> "Environment":
    """Return the environment that runs without overrides share, so that each template is compiled once."""
    return _make_environment(bundled("templates"))


def compile_bundled_prompts() -> None:
    environment = _bundled_environment()
    for name in environment.list_templates(extensions=["md"]):
        environment.get_template(name)


class Templates:
    """The bundled templates. A file of the same name in the folder `overrides` replaces one."""

    def __init__(self, overrides: Path | None = None) -> None:
        self._overrides = overrides

    @cached_property
    def _environment(self) -> "Environment":
        if self._overrides:
            return _make_environment(self._overrides, bundled("templates"))
        return _bundled_environment()

    def check_overrides(self) -> None:
        """Find a misnamed or broken override before anything is spent."""
        if not self._overrides:
            return
        if not self._overrides.is_dir():
            raise Invalid(f"The templates folder {self._overrides} does not exist.", "Create it, or remove the key.")
        for path in self._overrides.glob("*.md"):
            needed = self._variables_of(path)
            original = bundled("templates") / path.name
            if original.is_file() and (unknown := needed - self._variables_given_to(original)):
                cause = f"The template {path} uses {', '.join(sorted(unknown))}, which planexec does not give it."
                raise Invalid(cause, f"Start again from {original}; CHANGELOG.md says what has changed.")

    def _variables_of(self, template: Path) -> set[str]:
        from jinja2 import TemplateError, meta

        try:
            return meta.find_undeclared_variables(self._environment.parse(template.read_text("utf-8-sig")))
        except (TemplateError, UnicodeDecodeError) as error:
            raise Invalid(f"The template {template} is broken: {error}.", "Mend or remove it.") from None

    def _variables_given_to(self, template: Path) -> set[str]:
        """Return the variables that a bundled template uses, itself or in the templates that it includes."""
        from jinja2 import meta

        variables = self._variables_of(template)
        for name in meta.find_referenced_templates(self._environment.parse(template.read_text("utf-8"))):
            variables |= self._variables_given_to(template.with_name(str(name)))
        return variables

    def render(self, name: str, /, **values: object) -> str:
        from jinja2 import TemplateError

        try:
            template = self._environment.get_template(name)
            return replace_surrogates(template.render(values).strip())
        except TemplateError as error:
            raise Invalid(f"The template {name} is broken: {error}.", "Mend it, then `planexec resume RUN`.") from None
