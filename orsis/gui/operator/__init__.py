"""The operator's screen: a view of the line service, and the set-up of its cameras."""
