"""Judges of photographs: SigLIP, and a vision-language model. Menus list their names from here."""

SIGLIP_JUDGES = (
    "google/siglip2-base-patch16-224",
    "google/siglip2-base-patch16-384",
    "google/siglip2-so400m-patch14-384",
)
ANSWERING_JUDGES = (
    "HuggingFaceTB/SmolVLM-500M-Instruct",  # the best that was measured
    "HuggingFaceTB/SmolVLM-256M-Instruct",
    "HuggingFaceTB/SmolVLM-Instruct",  # 2.2 billion weights
)
HUB_JUDGES = (*ANSWERING_JUDGES, *SIGLIP_JUDGES)  # the only ones that are ever downloaded
JUDGE_HELP = (
    "own (the miniature's), photo (the best for photographs), siglip, another miniature's file, a "
    "listed hub id or a folder"
)
