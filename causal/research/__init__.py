"""Researchers' questions: what a classifier depends on, and how editors compare.

Chances learnt by judging pictures: from a folder, or from the model itself.

Training a miniature model and its judge on labelled pictures.
"""
