"""Judges of photographs: SigLIP, and a vision-language model that answers questions."""
