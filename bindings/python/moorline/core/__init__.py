"""The functions are in `api`; the other modules are private."""
