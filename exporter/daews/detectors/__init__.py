"""Stage 4: raw distances and signed scores against the anchor, local and peer references."""
