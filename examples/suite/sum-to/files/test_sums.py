import unittest

from sums import sum_to


class SumToTest(unittest.TestCase):
    def test_zero(self) -> None:
        self.assertEqual(sum_to(0), 0)

    def test_four(self) -> None:
        self.assertEqual(sum_to(4), 10)

    def test_hundred(self) -> None:
        self.assertEqual(sum_to(100), 5050)
