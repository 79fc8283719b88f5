"""The accuracies that the FMODL paper gives for its whole method, in %. It names no data set."""

ACCURACIES = (96.4, 94.8)
