"""Every word that planexec says to a model comes from a template."""

from pathlib import Path

from jinja2 import FileSystemLoader, StrictUndefined, TemplateError, select_autoescape
from jinja2.sandbox import SandboxedEnvironment

from planexec.errors import Invalid
from planexec.files import bundled


class Templates:
    """The bundled templates. A file of the same name in the folder `overrides` replaces one."""

    def __init__(self, overrides: Path | None = None) -> None:
        folders = [folder for folder in (overrides, bundled("templates")) if folder]
        self._overrides = overrides
        self._environment = SandboxedEnvironment(
            loader=FileSystemLoader(folders, encoding="utf-8-sig"),
            undefined=StrictUndefined,
            autoescape=select_autoescape(["html"]),
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )

    def check_overrides(self) -> None:
        """Find a misnamed or broken override before anything is spent."""
        if not self._overrides:
            return
        if not self._overrides.is_dir():
            raise Invalid(f"The templates folder {self._overrides} does not exist.", "Create it, or remove the key.")
        for path in self._overrides.glob("*.md"):
            try:
                self._environment.get_template(path.name)
            except (TemplateError, UnicodeDecodeError) as error:
                raise Invalid(f"The template {path} is broken: {error}.", "Mend or remove it.") from None

    def render(self, name: str, /, **values: object) -> str:
        try:
            template = self._environment.get_template(name)
            return template.render(values).strip()
        except TemplateError as error:
            raise Invalid(f"The template {name} is broken: {error}.", "Mend it, then `planexec resume RUN`.") from None
