"""The viewer on Causal Edit, as the browser tests see it."""

import io
import json
import urllib.request

import numpy as np
from PIL import Image

EDIT, PLAN = "CausalEdit", "CausalPlan"


def small_demo(artist, variations=3):
    artist.open("garden_demo")
    artist.set_widget("CausalDemoLoader", "count", 1)
    artist.set_widget(PLAN, "variations", variations)
    return artist.panel(EDIT)


def cards(viewer, group="Variations"):
    return viewer.get_by_role("group", name=group).get_by_role("button")


def pixels(viewer, alt="After"):
    """Of the file that is on show."""
    address = viewer.get_by_alt_text(alt).evaluate("(picture) => picture.src")
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as file:
        return np.asarray(Image.open(io.BytesIO(file.read())))


def saved(artist, viewer):
    """The name, the picture, what it says of itself, and the mask."""
    (name, picture), (mask_name, mask) = artist.downloads(viewer, "Save", 2)
    assert mask_name == name.replace(".png", "_mask.png")
    picture = Image.open(picture)
    return name, picture, json.loads(picture.text["causal_edit"]), np.asarray(Image.open(mask))


def outputs(artist):
    return len(list((artist.server.base / "output").glob("*.png")))
