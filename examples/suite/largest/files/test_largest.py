import unittest

from largest import largest


class LargestTest(unittest.TestCase):
    def test_positive(self) -> None:
        self.assertEqual(largest([3, 9, 4]), 9)

    def test_all_negative(self) -> None:
        self.assertEqual(largest([-7, -2, -5]), -2)

    def test_one_number(self) -> None:
        self.assertEqual(largest([-1]), -1)
