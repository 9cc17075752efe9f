"""The Recognise workspace: one image, the steps of the pipeline, and its defects."""
