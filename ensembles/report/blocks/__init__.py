"""From scores to the blocks of a page. The reports of `compare`, `judge`, `analyse` and `evaluate` are made of them."""
