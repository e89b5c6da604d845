"""Voting and regression over neighbours. Arrays in, arrays out.

Everything takes a batch: one row for each query, holding its neighbours nearest first.
"""
