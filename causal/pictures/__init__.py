"""Pictures and masks: reading and writing files, colour, resizing, registration and compositing."""
