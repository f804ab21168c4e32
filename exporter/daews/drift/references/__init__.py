"""What each window is compared with: the anchor, the local reference and the cohort's peers."""
