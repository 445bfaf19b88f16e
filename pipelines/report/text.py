"""Numbers as people read them."""


def size_text(num_bytes: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if num_bytes < 999.5:
            return f"{num_bytes:.3g} {unit}"
        num_bytes /= 1000
    return f"{num_bytes:,.1f} TB"


def number_text(value: float | None) -> str:
    if value is None:
        return ""
    if isinstance(value, int) or 1e4 <= abs(value) < 1e15:
        return f"{round(value):,}"
    return f"{value:,.5g}"
