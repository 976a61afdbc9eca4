"""A node for the test server, which logs each picture that passes through it."""

import logging
import time

import comfy.model_management


class Spy:
    CATEGORY, FUNCTION, RETURN_TYPES = "tests", "see", ("IMAGE",)
    runs_of_a_waiting_one = 0

    @classmethod
    def INPUT_TYPES(cls):
        seen = {"image": ("IMAGE",), "seed": ("INT", {"max": 2**64})}
        return {"required": seen, "optional": {"waits_after": ("INT", {})}}

    def see(self, image, seed, waits_after=None):
        """After `waits_after` pictures it waits to be cancelled, once."""
        logging.getLogger().info("Spy saw %s", seed)
        if waits_after:
            Spy.runs_of_a_waiting_one += 1
            if Spy.runs_of_a_waiting_one == waits_after + 1:
                logging.getLogger().info("Spy waits")
                while True:
                    comfy.model_management.throw_exception_if_processing_interrupted()
                    time.sleep(0.05)
        return (image,)


NODE_CLASS_MAPPINGS = {"Spy": Spy}
