def count_words(text: str) -> dict[str, int]:
    """Return how many times each word occurs in the text."""
    counts: dict[str, int] = {}
    for word in text.split():
        counts[word] = counts.get(word, 0) + 1
    return counts
