"""Reading and writing graphs: our language, dagitty, DOT, Mermaid and wired factors."""
