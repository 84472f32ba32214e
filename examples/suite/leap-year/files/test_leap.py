import unittest

from leap import is_leap_year


class LeapYearTest(unittest.TestCase):
    def test_every_fourth_year(self) -> None:
        self.assertTrue(is_leap_year(2024))
        self.assertFalse(is_leap_year(2023))

    def test_most_centuries_are_not(self) -> None:
        self.assertFalse(is_leap_year(1900))

    def test_every_fourth_century_is(self) -> None:
        self.assertTrue(is_leap_year(2000))
        self.assertTrue(is_leap_year(2400))
