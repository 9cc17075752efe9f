"""From labelled images to a fitted knowledge base, and its evaluation."""
