"""Fine-tuning on a site's unlabelled tracks, as rounds of embed, link and train."""
