def sum_to(n: int) -> int:
    """Return 1 + 2 + ... + n, with n included."""
    total = 0
    for number in range(1, n + 1):
        total += number
    return total
