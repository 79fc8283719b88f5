"""Figures from "Defense Against Information Integrity Attacks in Federated IoT Systems Using
Inertial Momentum Aware IALM-RPCA": all 7 million rows, its Inception-Transformer, one run each.
"""  # noqa: D205

# Tables 3 to 6, in %: accuracy, precision, recall, F1.
SCORES = {
    "clean": (83.34, 80.89, 86.16, 81.83),
    "attacked@0.25": (20.00, 21.10, 21.45, 12.65),
    "ialm@0.25": (76.73, 73.37, 79.51, 74.97),
    "momentum_ialm@0.25": (79.54, 76.81, 82.19, 77.68),
    "attacked@0.5": (21.40, 16.63, 23.09, 12.74),
    "ialm@0.5": (77.58, 74.55, 80.41, 75.73),
    "momentum_ialm@0.5": (79.20, 76.11, 82.00, 77.45),
    "attacked@0.75": (18.84, 11.62, 17.41, 8.04),
    "ialm@0.75": (77.63, 74.05, 80.23, 75.90),
    "momentum_ialm@0.75": (79.27, 76.79, 81.77, 77.27),
    "attacked@1": (23.70, 11.72, 26.13, 15.00),
    "ialm@1": (74.82, 72.78, 77.55, 73.25),
    "momentum_ialm@1": (75.19, 72.97, 76.53, 72.64),
}

# Tables 8 to 11, in %: accuracy by share attacked and β.
BETA_ACCURACY = {
    0.25: {0.1: 78.01, 0.3: 78.06, 0.5: 79.54, 0.7: 79.62, 0.9: 78.01},
    0.5: {0.1: 78.18, 0.3: 79.28, 0.5: 79.20, 0.7: 78.24, 0.9: 77.55},
    0.75: {0.1: 79.28, 0.3: 78.66, 0.5: 79.27, 0.7: 76.89, 0.9: 78.57},
    1.0: {0.1: 74.54, 0.3: 71.55, 0.5: 75.19, 0.7: 79.18, 0.9: 77.64},
}

# Table 7, in seconds on unnamed hardware: min, max, mean, median of 20 runs.
SECONDS = {
    "ialm@0.25": (508.08, 573.27, 524.35, 519.13),
    "momentum_ialm@0.25": (538.47, 654.05, 557.34, 548.285),
    "ialm@0.5": (452.50, 475.82, 460.31, 459.89),
    "momentum_ialm@0.5": (491.08, 514.78, 499.12, 496.27),
    "ialm@0.75": (465.23, 512.35, 489.59, 494.06),
    "momentum_ialm@0.75": (506.76, 568.31, 533.00, 537.00),
    "ialm@1": (464.90, 521.25, 491.50, 498.82),
    "momentum_ialm@1": (506.06, 560.12, 535.72, 546.14),
}

# Section 4.3, in %: the global model's accuracy with no attack, by round.
CLEAN_ROUNDS = {1: 73.11, 10: 82.74}
