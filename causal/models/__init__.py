"""Models to edit and judge with. Import the one you need: each has its own heavy libraries."""
