"""Moved to `editor`."""

from .editor import Settings, edit_report, inversion_report, settings_line

__all__ = ["Settings", "edit_report", "inversion_report", "settings_line"]
