"""NumPyro's NUTS on the model and the data of bench/lgcp.py, with the same torus and the same effects integrated out.

python3 bench/lgcp_peer.py [--data $SHEAF_DATA] [--warmup 150] [--draws 200]
"""

import argparse
import os
import time
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS

TORUS, BOX, FIELDS, KAPPA = (100, 120, 100), (70, 88, 69), 3, 10
Parameters = dict[str, jax.Array]


def rho_of(logit: jax.Array) -> jax.Array:
    return 0.35 + 1.65 * jax.nn.sigmoid(logit)


def make_potential(wm: Path) -> Callable[[Parameters], jax.Array]:
    foci, design = np.loadtxt(wm / "foci.txt", int) - 1, np.loadtxt(wm / "Z.txt")
    papers, counts = np.loadtxt(wm / "paper.txt", int), np.bincount(foci[:, 3])
    cells = np.ravel_multi_index(np.loadtxt(wm / "mask.txt.gz").reshape(BOX).nonzero(), TORUS)
    points = np.ravel_multi_index(foci[:, 2::-1].T, TORUS)
    rows, group_of = np.unique(design[:, :FIELDS], axis=0, return_inverse=True)
    lags = np.meshgrid(*(2 * np.minimum(np.arange(n), n - np.arange(n)) for n in TORUS), indexing="ij")
    decay = np.linalg.norm(lags, axis=0) ** 1.9 / 100
    shapes = KAPPA + np.bincount(papers, counts)

    def potential(at: Parameters) -> jax.Array:
        correlation = jnp.exp(-rho_of(at["rho"])[:, None, None, None] * decay)
        roots = jnp.sqrt(jnp.maximum(jnp.fft.rfftn(correlation, TORUS).real, 1e-6))
        fields = jnp.fft.irfftn(roots * jnp.fft.rfftn(at["noise"], TORUS), TORUS).reshape(FIELDS, -1)
        fields = at["sigma"][:, None] * fields
        levels = design @ at["beta"]
        expected = jnp.exp(levels) * 8 * jnp.exp(rows @ fields[:, cells]).sum(1)[group_of.ravel()]
        likelihood = counts @ levels + (design[foci[:, 3], :FIELDS].T * fields[:, points]).sum()
        likelihood -= shapes @ jnp.log(KAPPA + jax.ops.segment_sum(expected, papers, len(shapes)))
        prior = (jax.nn.log_sigmoid(at["rho"]) + jax.nn.log_sigmoid(-at["rho"])).sum()
        prior -= (at["beta"] @ at["beta"] + at["sigma"] @ at["sigma"]) / 2000
        return ((at["noise"] ** 2 - 1).sum() / 2) - likelihood - prior

    return potential


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default=os.environ.get("SHEAF_DATA"), required="SHEAF_DATA" not in os.environ)
    parser.add_argument("--warmup", type=int, default=150)
    parser.add_argument("--draws", type=int, default=200)
    arguments = parser.parse_args()
    jax.config.update("jax_default_matmul_precision", "highest")
    start = {
        "beta": jnp.array([-13, -12.6, -0.2, 0]),
        "noise": jax.random.normal(jax.random.key(1), (FIELDS, *TORUS)),
        "rho": jnp.array([-1.8, -2.3, 0.5]),
        "sigma": jnp.array([1.4, 1.3, 0.2]),
    }
    # A short warm-up cannot estimate millions of masses, so it is given good ones: 1, and the scalars' variances.
    variances = {"beta": [0.024, 0.026, 0.003, 0.0015], "rho": [0.09, 0.2, 2], "sigma": [0.006, 0.007, 0.004]}
    inverse_masses = jnp.concatenate(
        [jnp.array(variances[name]) if name in variances else jnp.ones(start[name].size) for name in start]
    )
    kernel = NUTS(
        potential_fn=make_potential(Path(arguments.data) / "lgcp" / "wm"),
        step_size=0.02,
        inverse_mass_matrix=inverse_masses,
        adapt_mass_matrix=False,
        max_tree_depth=8,
    )
    chain = MCMC(kernel, num_warmup=arguments.warmup, num_samples=arguments.draws, progress_bar=False)
    began = time.perf_counter()
    chain.run(jax.random.key(0), init_params=start, extra_fields=("num_steps", "accept_prob"))
    draws, stats = chain.get_samples(), chain.get_extra_fields()
    scalars = np.hstack([draws["beta"], abs(draws["sigma"]), rho_of(draws["rho"])])
    seconds = time.perf_counter() - began
    sizes = effective_sample_size(scalars[None])
    print("means", scalars.mean(0).round(3), "ESS", sizes.round(), sep="\n")
    print(
        f"{seconds:.0f} s, {stats['num_steps'].mean():.0f} steps a draw, acceptance {stats['accept_prob'].mean():.2f}"
    )
    rate, kept = sizes.min() / seconds, arguments.draws / (arguments.warmup + arguments.draws)
    print(f"worst ESS a second: {rate:.2f}, or about {rate / kept:.2f} without the warm-up")


if __name__ == "__main__":
    main()
