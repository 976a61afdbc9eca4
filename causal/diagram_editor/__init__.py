"""The server's side of the diagram editor: applies gestures to text, and turns text into a view."""
