"""The figures of Li and Lyons 2016.

Their Table 2 swaps the rows of `currency` and `city-in-state`, and swaps the Google and MSR
averages that it quotes from Levy and Goldberg. Both are put right here.
"""

NEAREST = {
    "good": "good, Good, great",
    "misinformativeness": "informativeness, misinformation, Disinformation",
    "Xiatoujiao": "Shatoujiao, Zhujiajiao, Zhoushan",
    "Minemoto": "Minamoto, Minimoto, Fijimoto",
}

# Accuracy of Levy and Goldberg's embedding and explicit models (3CosMul), and of CMW (3CosAdd).
ACCURACY = {
    "Google": {
        "capital-common-countries": (90.51, 99.41, 89.71),
        "capital-world": (77.61, 92.73, 75.23),
        "currency": (14.55, 10.53, 6.32),
        "city-in-state": (56.95, 64.69, 50.20),
        "family": (76.48, 60.08, 65.61),
        "gram1-adjective-to-adverb": (24.29, 14.01, 33.22),
        "gram2-opposite": (37.07, 28.94, 31.77),
        "gram3-comparative": (86.11, 77.85, 65.36),
        "gram4-superlative": (56.72, 63.45, 24.15),
        "gram5-present-participle": (63.35, 65.06, 57.97),
        "gram6-nationality-adjective": (89.37, 90.56, 88.53),
        "gram7-past-tense": (65.83, 48.85, 47.16),
        "gram8-plural": (72.15, 76.05, 70.76),
        "gram9-plural-verbs": (71.15, 55.75, 67.14),
        "all": (66.71, 68.24, 56.26),
    },
    "MSR": {
        "adjectives": (45.88, 56.46, 42.47),
        "nouns": (56.96, 63.07, 50.35),
        "verbs": (69.90, 52.97, 50.13),
        "all": (59.09, 56.82, 47.31),
    },
}

# The share of generated words that are not in the corpus.
NEW_WORDS = {"Wikipedia": 171 / 5824, "Shakespeare": 132 / 6057}
