"""A frozen pretrained network, whose features give a second opinion on a defect's class. See docs/neural.md."""
