"""Each paper's study in bench/studies, run in full, and its results set out as that paper sets them out."""
