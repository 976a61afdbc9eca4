"""Turns a graph, facts and a change into the prompts and instruction of each edit."""
