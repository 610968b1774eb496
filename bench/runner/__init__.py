"""Builds the contestants of each case, runs the harness on them and reports."""
