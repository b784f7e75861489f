"""The process that runs student code: start it, confine it, limit it, call into it."""
