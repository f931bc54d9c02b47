"""HTTP: the scoring server and the review page."""
