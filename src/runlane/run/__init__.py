"""The one model of a run: a table of its rows, with their sessions, parents and totals."""
