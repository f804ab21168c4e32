"""The two scorecards behind the headline figures of docs/validation.md. `make results` runs both."""
