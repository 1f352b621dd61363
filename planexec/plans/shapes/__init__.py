"""The shapes in which authors mark steps: headings, lists, tables and XML. `choice` picks among them."""
