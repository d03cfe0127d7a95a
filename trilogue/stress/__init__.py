"""The turns benchmark, which `trilogue bench` and the repository's `bench` both run.

`workload`, `contender` and `turns` use only the standard library, so that other frameworks can be
measured by the same code in their own environment.
"""
