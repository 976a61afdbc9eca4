"""The host's own Gemini nodes as a node pack, for a server whose other API nodes are off.

With all of them on, the editor would reach for the network.
"""

from comfy_api_nodes.nodes_gemini import comfy_entrypoint

__all__ = ["comfy_entrypoint"]
