"""The link between the line service and its windows."""
