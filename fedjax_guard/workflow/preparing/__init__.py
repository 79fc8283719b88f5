"""From a source to the rows that clients train on: read, deal, poison, scale and repair."""
