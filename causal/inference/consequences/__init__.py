"""Drawing the consequences of a change from one model that fits the chances."""
