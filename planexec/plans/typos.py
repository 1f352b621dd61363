"""What a mistyped path may have been meant to be."""

import unicodedata
from collections.abc import Container, Iterator

from planexec.spelling import one_typo_from

COMMON_EXTENSIONS = frozenset(
    {"c", "cc", "cpp", "cs", "h", "hh", "hpp", "ex", "exs", "kt", "kts", "py", "pyi", "pyx", "rb", "rs", "sh"}
    | {"cjs", "cts", "js", "jsx", "mjs", "mts", "ts", "tsx", "css", "less", "sass", "scss", "htm", "html"}
    | {"json", "jsonc", "jsonl", "xml", "yaml", "yml", "md", "mdc", "mdx"}
)
_SHORTEST_STEM = 3


def fold(name: str) -> str:
    """Return a name without case or accents, which file systems and typists disagree about."""
    if name.isascii():
        return name.lower()
    decomposed = unicodedata.normalize("NFD", name.lower())
    return "".join(character for character in decomposed if not unicodedata.combining(character))


def corrections(parts: list[str], real_names: Container[str]) -> Iterator[list[str]]:
    """Yield each way to spell a folded path in real names, by mending one typo at most."""
    unknown = [index for index, part in enumerate(parts) if part not in real_names]
    if len(unknown) > 1:
        return
    if not unknown:
        yield parts
    # A name that exists nowhere must be the one at fault.
    suspects = unknown or range(len(parts))
    for index in suspects:
        similar = [name for name in one_typo_from(parts[index]) if name in real_names]
        for name in sorted(similar):
            if not _is_deliberate(parts[index], name):
                yield [*parts[:index], name, *parts[index + 1 :]]


def _is_deliberate(written: str, real: str) -> bool:
    """Tell whether a name is that of another file, as with `a.ts` beside `a.js`, or `x.py` beside `y.py`."""
    stem, _, extension = written.rpartition(".")
    real_stem, _, real_extension = real.rpartition(".")
    if stem and stem == real_stem:
        return extension != real_extension and extension in COMMON_EXTENSIONS
    return max(len(stem or written), len(real_stem or real)) < _SHORTEST_STEM
