"""The files that models are kept in. docs/reference/formats.md gives their layout.

    model_file     opening a `.keras` file, without Keras
    exports        an `Export` as JSON and tables
    weights_file   what we add to Keras's `.weights.h5`
    migrations     from what any earlier release wrote to today's form

Only `migrations` knows what an earlier version held.
"""
