"""An editor of stock nodes for the sunny garden, with real editors' faults planted in it.

It paints by masks, so it has no faults but those. A KSampler would also move the lady.
"""

from scripts.workflow import only

from .prompts import prompt_of

SKY, SUN, GRASS, SHADOW, HAIR = 0x73B8FF, 0xFFE633, 0x59B240, 0x1F4D1A, 0xF2F2F2
GREY, WET_GRASS, RED, AMBER = 0x808799, 0x387340, 0xE61426, 0xFFB060


def faulty_garden(object_info, **changes):
    """It forgets the umbrella half the time, by its seed. It also zooms by 4%, and tints."""
    prompt = prompt_of("garden_any_editor", object_info, **changes)
    sampling = ("CLIPTextEncode", "VAEEncode", "KSampler", "VAEDecode")
    prompt = {name: node for name, node in prompt.items() if node["class_type"] not in sampling}
    _, picture, seed, words = ([only(prompt, "CausalHandOutEdits"), n] for n in range(4))

    def add(kind, **inputs):
        name = f"{kind}_{len(prompt)}"
        prompt[name] = {"class_type": kind, "inputs": inputs}
        return [name, 0]

    def plain(colour):
        return add("EmptyImage", width=1, height=1, batch_size=1, color=colour)

    def over(below, above, mask):
        layers = {"destination": below, "source": above, "mask": mask}
        return add("ImageCompositeMasked", **layers, x=0, y=0, resize_source=True)

    def where(colour, grown=0, square=False):
        mask = add("ImageColorToMask", image=picture, color=colour)
        return add("GrowMask", mask=mask, expand=grown, tapered_corners=not square)

    def scaled(image, side, how):
        size = {"width": side, "height": side}
        return add("ImageScale", image=image, upscale_method=how, crop="disabled", **size)

    rainy = picture
    for mask, colour in (
        (where(SKY), GREY),
        (where(SUN, 1, square=True), GREY),
        (where(GRASS), WET_GRASS),
        (where(SHADOW), WET_GRASS),
    ):
        rainy = over(rainy, plain(colour), mask)
    dome = add("CropMask", mask=where(HAIR, 4), x=0, y=4, width=32, height=10)
    nowhere = add("SolidMask", value=0, width=32, height=32)
    dome = add("MaskComposite", destination=nowhere, source=dome, x=0, y=0, operation="add")

    flags = {"case_insensitive": True, "multiline": False, "dotall": False, "group_index": 1}
    found = add("RegexExtract", string=words, regex_pattern="umbrella", mode="First Match", **flags)
    letters = plain(add("StringLength", string=found))
    is_asked = add("ImageColorToMask", image=letters, color=len("umbrella"))
    noise = add("ImageAddNoise", image=plain(0x808080), seed=seed, strength=0.5)
    heads = add("ThresholdMask", mask=add("ImageToMask", image=noise, channel="red"), value=0.5)
    made = over(rainy, over(rainy, over(rainy, plain(RED), dome), is_asked), heads)

    middle = add("ImageCrop", image=scaled(made, 208, "bicubic"), width=200, height=200, x=4, y=4)
    tint = {"image2": plain(AMBER), "blend_factor": 0.06, "blend_mode": "normal"}
    tinted = add("ImageBlend", image1=scaled(middle, 32, "area"), **tint)
    prompt[only(prompt, "CausalCheckEdits")]["inputs"]["edited"] = tinted
    return prompt
