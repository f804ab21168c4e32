"""The journal, in which acknowledged rows wait until their window closes."""
