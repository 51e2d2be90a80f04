"""The report card, which says whether a controller moves as an animal might."""
