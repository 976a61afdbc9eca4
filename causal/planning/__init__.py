"""From a graph, facts and a change to the edits of each picture."""
