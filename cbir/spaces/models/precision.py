"""The number formats that a model's vectors may have been computed in."""

QUICK = "int8"
"""For a new space with a built-in model, unless there is a GPU."""

# How far a model's unit vectors may move on other hardware or software. More would admit retrained
# weights, and less would refuse the right ones. DINOv2's typically move by 0.013 if a tenth of the
# samples are off by one, by up to 0.03 in bfloat16, and by 0.046 with 1% of noise on its weights.
# Spaces in 8 bits always have a fingerprint, which is checked instead.
DRIFT = {"float32": 0.03, "bfloat16": 0.06, QUICK: 0}
