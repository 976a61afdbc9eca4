"""Reads what earlier versions stored into today's form. Nothing else knows of old versions."""
