def largest(numbers: list[int]) -> int:
    """Return the largest number in a list that is not empty. The numbers may be negative."""
    best = numbers[0]
    for number in numbers:
        if number > best:
            best = number
    return best
