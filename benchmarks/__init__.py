"""Measurements that are too slow for the tests. Run each from the checkout, as `python -m benchmarks.NAME`."""
