import unittest

from words import count_words


class CountWordsTest(unittest.TestCase):
    def test_one_word(self) -> None:
        self.assertEqual(count_words("tea"), {"tea": 1})

    def test_repeated_word(self) -> None:
        self.assertEqual(count_words("tea or tea"), {"tea": 2, "or": 1})

    def test_empty(self) -> None:
        self.assertEqual(count_words(""), {})
