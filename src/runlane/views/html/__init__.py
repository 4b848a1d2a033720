"""Offline HTML pages. Python works out every figure, and the scripts only draw."""
