"""The only package that talks to Redis: one module per concern, one Lua file per change of state."""
