"""Other monitors' files, one module a tool."""
