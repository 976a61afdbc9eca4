"""Turns a sentence into graph text: splits it into clauses, classifies each, drafts a scene."""
