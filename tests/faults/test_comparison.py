"""The kill campaign's verdict, on made-up rates of the launcher's faults."""

import random
import unittest

from comparison import Comparison


def convictions(gshmem, control, kills, campaigns):
    draw, count = random.Random(1).random, 0
    for _ in range(campaigns):
        comparison = Comparison()
        for _ in range(kills):
            comparison.add(lambda: (draw() < gshmem, draw() < control))
        count += comparison.gshmem_is_worse()
    return count


class Verdict(unittest.TestCase):
    def test_one_kill_convicts_a_fault_that_always_happens(self):
        self.assertEqual(convictions(1, 0, kills=1, campaigns=1), 1)

    def test_a_long_campaign_convicts_a_frequent_fault_although_the_control_has_some(self):
        self.assertEqual(convictions(0.995, 1 / 3, kills=40, campaigns=20), 20)
        self.assertEqual(convictions(0.3, 0.03, kills=200, campaigns=20), 20)

    def test_equal_rates_pass(self):
        self.assertLessEqual(convictions(1 / 3, 1 / 3, kills=40, campaigns=300), 1)

    def test_a_lower_rate_passes(self):
        self.assertEqual(convictions(0, 0.5, kills=200, campaigns=1), 0)


unittest.main()
