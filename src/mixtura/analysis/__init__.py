"""Questions asked of fitted models: which is best, how sure, where to cut."""
