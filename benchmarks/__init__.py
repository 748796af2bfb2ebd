"""Times mixtura beside its peers. Run ``python -m benchmarks [SUITE ...]`` on an idle machine."""
