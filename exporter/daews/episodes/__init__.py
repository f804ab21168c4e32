"""Groups the cells that have a level into episodes, each with a diagnosis, findings and a summary.

tracker.py opens and closes episodes. attribution/ decides which cells belong together, and describes them.
"""
