"""Models and reference implementations that tests share."""
