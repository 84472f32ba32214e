from money import format_cents, parse_cents


def total(lines: str) -> str:
    """Add up an invoice that has a line of "name,quantity,price" for each item."""
    cents = 0
    for line in lines.splitlines():
        if line.strip():
            _, quantity, price = line.split(",")
            cents += int(quantity) * parse_cents(price)
    return format_cents(cents)
