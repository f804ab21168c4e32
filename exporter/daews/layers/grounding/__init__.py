"""Whether a language model's answers still rest on their sources."""
