/* For CPU kernels. */
#pragma once

/* Compiles a function once for each vector width, and picks at load time, so that one binary runs on any x86-64. */
#if defined(__x86_64__) && defined(__GNUC__) && !defined(__clang__)
#define SHEAF_VECTORISED __attribute__((target_clones("avx512f", "fma", "default"), flatten))
#define sheaf_has_wide_vectors() __builtin_cpu_supports("avx512f")
#else
#define SHEAF_VECTORISED
#define sheaf_has_wide_vectors() 0
#endif
