"""Nodes for the test server that stand in for language models. Each logs what it is asked."""

import logging


class ScriptedChat:
    """An artist's own language model node."""

    CATEGORY, FUNCTION, RETURN_TYPES = "tests", "answer", ("STRING",)

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"prompt": ("STRING", {"forceInput": True}), "reply": ("STRING",)}}

    def answer(self, prompt, reply):
        logging.getLogger().info("Writer was asked: %r", prompt)
        return (reply,)


class ScriptedEncoder:
    """A CLIP with the three methods, and the form of tokens, of those that write in newer hosts."""

    CATEGORY, FUNCTION, RETURN_TYPES = "tests", "load", ("CLIP",)

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"reply": ("STRING",), "sees": ("BOOLEAN",)}}

    def load(self, reply, sees):
        clip = ScriptedEncoder()
        clip.reply, clip.sees = reply, sees
        return (clip,)

    def tokenize(self, text, image=None, **_):
        seen = [({"type": "image", "data": image}, 1.0)] if self.sees and image is not None else []
        return {"model": [[*seen, (text, 1.0)]]}

    def generate(self, tokens, do_sample, max_length):
        logging.getLogger().info("Writer was asked: %r", tokens["model"][0][-1][0])
        return list(self.reply.encode()[:max_length])

    def decode(self, ids):
        return bytes(ids).decode()


NODE_CLASS_MAPPINGS = {kind.__name__: kind for kind in (ScriptedChat, ScriptedEncoder)}
