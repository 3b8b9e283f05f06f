"""Other model servers' protocols. Each only decodes rows and encodes a reply."""
