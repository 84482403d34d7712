"""One harness for what every layer must do."""

import keras
import numpy as np
import pytest


class LayerHarness:
    @staticmethod
    def numpy(tensors):
        return keras.tree.map_structure(keras.ops.convert_to_numpy, tensors)

    @staticmethod
    def randomize(layer, seed=0):
        """Constant weights would hide swapped gates."""
        random = np.random.default_rng(seed)
        layer.set_weights([random.normal(0, 0.5, weight.shape) for weight in layer.weights])
        return [weight.astype("float64") for weight in layer.get_weights()]

    @staticmethod
    def gradients(model, inputs, upstream, jit_compile=True):
        """Of `sum(upstream * output)` by each weight, read off one step of Keras's own training."""
        before = [weight.numpy() for weight in model.trainable_weights]
        model.compile(
            keras.optimizers.SGD(1.0),
            loss=lambda given, output: keras.ops.sum(given * output),
            jit_compile=jit_compile,
        )
        model.train_on_batch(inputs, upstream.astype("float32"))
        steps = []
        for old, weight in zip(before, model.trainable_weights, strict=True):
            steps.append(old - weight.numpy())
            weight.assign(old)
        return steps

    def __init__(self, folder):
        self.folder = folder

    def check(self, layer, inputs, mask):
        """Symbolic shapes, config and file round trips, and an XLA step that moves every weight."""
        arrays = [*inputs, mask]
        symbols = [keras.Input((None, *a.shape[2:]), dtype=str(a.dtype)) for a in arrays]
        fed = [
            keras.layers.Dense(s.shape[-1])(s) if s.dtype == "float32" else s for s in symbols[:-1]
        ]
        outputs = keras.tree.flatten(layer(fed if len(fed) > 1 else fed[0], mask=symbols[-1]))
        model = keras.Model(symbols, outputs)
        self.randomize(model)
        results = keras.tree.flatten(self.numpy(model(arrays)))
        for symbol, result in zip(outputs, results, strict=True):
            assert symbol.dtype == result.dtype
            assert all(a in (None, b) for a, b in zip(symbol.shape, result.shape, strict=True))

        assert type(layer).from_config(layer.get_config()).get_config() == layer.get_config()
        model.save(self.folder / "layer.keras")
        loaded = keras.saving.load_model(self.folder / "layer.keras")
        loaded.compile(jit_compile=True)
        compiled = keras.tree.flatten(loaded.predict_on_batch(arrays))
        for result, again in zip(results, compiled, strict=True):
            np.testing.assert_allclose(again, result, atol=1e-5)

        trained = keras.Model(symbols, outputs[0])
        upstream = np.random.default_rng(0).normal(size=results[0].shape)
        steps = self.gradients(trained, arrays, upstream)
        assert all(np.isfinite(step).all() for step in steps)
        paths = [weight.path for weight in trained.trainable_weights]
        moved = {path for path, step in zip(paths, steps, strict=True) if step.any()}
        assert moved and moved >= {weight.path for weight in layer.trainable_weights}


@pytest.fixture(scope="session")
def harness(tmp_path_factory):
    return LayerHarness(tmp_path_factory.mktemp("layers"))
