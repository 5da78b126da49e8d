"""Scores, replay, survey counts and reports."""
