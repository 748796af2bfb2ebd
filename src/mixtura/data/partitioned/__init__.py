"""Tables in Dask partitions. Only this package imports Dask, once a collection has been met."""
