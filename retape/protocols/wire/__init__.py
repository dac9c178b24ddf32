"""How a body is laid out in bytes: forms, compression and stream framing."""
