import unittest

from invoice import total


class TotalTest(unittest.TestCase):
    def test_whole_prices(self) -> None:
        self.assertEqual(total("pen,2,3\npad,1,4.50"), "10.50")

    def test_blank_lines(self) -> None:
        self.assertEqual(total("\npen,1,3\n\n"), "3.00")

    def test_no_cent_is_lost(self) -> None:
        self.assertEqual(total("book,3,19.99"), "59.97")
        self.assertEqual(total("clip,10,0.29\ntape,1,1.15"), "4.05")
