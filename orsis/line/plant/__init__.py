"""The plant link: OPC UA for the mill's controller."""
