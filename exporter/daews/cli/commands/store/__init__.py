"""Commands that open the store directly."""
