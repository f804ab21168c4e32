"""People interpret and authorize: reviews, gates, actions, hand-off and follow-up."""
