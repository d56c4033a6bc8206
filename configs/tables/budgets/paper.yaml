about: The published recipes.
unmeasured: awaits a GPU and the full data
