"""Recipe values that train in a moment, with no download."""

TINY = {
    "network.backbone": "test_resnet",
    "network.weights": "random",
    "network.size": [64, 32],
    "network.width": 16,
    "batch.identities": 4,
}
