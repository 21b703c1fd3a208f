"""What the classifier answers in production, and how far its rows are from training's."""
