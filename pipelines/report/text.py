"""Numbers as people read them."""


def size_text(num_bytes: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if num_bytes < 999.5:
            return f"{num_bytes:.3g} {unit}"
        num_bytes /= 1000
    return f"{num_bytes:,.1f} TB"


def number_text(value: float | None, digits: int = 5) -> str:
    if value is None:
        return ""
    if isinstance(value, int) or 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{round(value):,}"
    return f"{value:,.{digits}g}"


def short_number(value: float) -> str:
    """In at most seven characters, and a sign."""
    for power, letter in (6, "M"), (9, "B"), (12, "T"):
        if 0.99995 * 10**power <= abs(value) < 999.95 * 10**power:
            return f"{value / 10**power:.4g}{letter}"
    if abs(value) >= 1e6 or 0 < abs(value) < 0.01:
        return f"{value:.3g}".replace("e+", "e").replace("e-0", "e-")
    return number_text(value, digits=4)


def clipped(value: object, limit: int = 100) -> str:
    """Keeps both ends, since paths differ at the one and sentences at the other."""
    text = str(value)
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[1 - limit // 2 :]}"


def ending(place: str) -> str:
    """A file's name and its folder, which are what tell two paths apart."""
    return clipped("/".join(place.split("/")[-2:]).removeprefix("/"), 80)
