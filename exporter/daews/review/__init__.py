"""What people decide about warnings: reviews, actions and their gates, pauses, and who may do each."""
