"""Measures globaltables beside other programs. docs/performance.md has the method and results."""
