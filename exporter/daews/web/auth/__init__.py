"""Who may call what: tokens, and single sign-on through a proxy."""
