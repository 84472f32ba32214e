def parse_cents(price: str) -> int:
    """Turn a price such as "12.50" or "3" into cents."""
    return round(float(price) * 100)


def format_cents(cents: int) -> str:
    return f"{cents // 100}.{cents % 100:02d}"
