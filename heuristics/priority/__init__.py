"""The online simulator for `priority`, and the paper's methods."""
