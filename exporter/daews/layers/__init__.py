"""Evidence layers beyond a model's own columns: outcomes from labels, and grounding of LLM answers."""
