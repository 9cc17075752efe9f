"""The widgets that the workspaces share."""
