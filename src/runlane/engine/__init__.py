"""Reads rows a block at a time, on one core or many, to select, order and total them."""
