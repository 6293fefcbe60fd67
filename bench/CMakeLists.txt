add_executable(bench_projectors projectors.c ${PROJECT_SOURCE_DIR}/tests/projection_trial.c)
target_link_libraries(bench_projectors PRIVATE sheaf_kernels)
