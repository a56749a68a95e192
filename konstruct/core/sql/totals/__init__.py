"""Proves that a total of a query's output equals totals of its inputs, on all data that passes some tests."""
