"""Numbers, durations and names as short strings for people."""


def one_line(value: str, width: int = 200) -> str:
    """Collapse all white space, and cut the result to `width` characters."""
    flat = " ".join(value.split())
    if len(flat) <= width:
        return flat
    return flat[: width - 1] + "…"


def step_title(number: int, title: str) -> str:
    """Return a title on one line, to stand beside its number: without that number, if it opens with it."""
    return one_line(title).removeprefix(f"{number}. ")


def first_line(value: str) -> str:
    return value.partition("\n")[0]


def token_count(tokens: int) -> str:
    """Format a count as `950`, `12.3k` or `1.20M`."""
    if tokens < 1000:
        return str(tokens)
    if tokens < 999_950:  # anything more would round to "1000.0k"
        return f"{tokens / 1e3:.1f}k"
    return f"{tokens / 1e6:.2f}M"


def duration(seconds: float) -> str:
    """Format a time as `4.2s` or `3m07s`."""
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}m{rest:02}s"


def short_model(model: str) -> str:
    return model.removeprefix("claude-")


def model_pair(first: str | None, second: str | None) -> str:
    """Join two models with an arrow, leaving out any that is missing."""
    return " → ".join(short_model(model) for model in (first, second) if model)


def plural(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number} {noun}s"
