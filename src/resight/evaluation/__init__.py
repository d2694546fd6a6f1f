"""CMC, mAP, mINP and ROC: arrays in, scores out."""
