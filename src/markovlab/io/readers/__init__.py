"""Trackers' exports, tables of values and sample sheets, as tidy tables."""
