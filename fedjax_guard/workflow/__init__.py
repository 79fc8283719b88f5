"""From a config to results: read, deal, poison, scale, screen, repair, train, score, store."""
