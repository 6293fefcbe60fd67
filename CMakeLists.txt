cmake_minimum_required(VERSION 3.25)
project(sheaf VERSION 0.1.0 LANGUAGES C
    DESCRIPTION "Batch engine for imaging and inference on clusters of GPUs")

set(SHEAF_CUDA AUTO CACHE STRING "Build the CUDA back end: ON, OFF, or AUTO for wherever a toolkit is found")
option(SHEAF_TESTS "Build the tests, if cmocka and Python are found" ON)
option(SHEAF_WERROR "Treat warnings as errors" OFF)
option(SHEAF_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(SHEAF_FUZZ "With those and Clang, also build the libFuzzer targets" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

include(cmake/dependencies.cmake)
include(cmake/cuda.cmake)

add_library(sheaf_flags INTERFACE)
target_include_directories(sheaf_flags INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(sheaf_flags INTERFACE SHEAF_VERSION="${PROJECT_VERSION}" $<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)
target_compile_options(sheaf_flags INTERFACE
    "$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wshadow;-Wvla;-Wstrict-prototypes;-Wmissing-prototypes>"
    "$<$<COMPILE_LANGUAGE:C>:-Wno-missing-field-initializers>"
    "$<$<COMPILE_LANGUAGE:C>:-fno-math-errno;-fno-trapping-math;-fno-semantic-interposition>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall;-lineinfo>")
target_link_libraries(sheaf_flags INTERFACE m Threads::Threads OpenMP::OpenMP_C)
if(SHEAF_WERROR)
    target_compile_options(sheaf_flags INTERFACE
        $<$<COMPILE_LANGUAGE:C>:-Werror> $<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>)
endif()
if(SHEAF_SANITIZE)
    set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_compile_options(sheaf_flags INTERFACE "$<$<COMPILE_LANGUAGE:C>:${sanitizers}>")
    target_link_options(sheaf_flags INTERFACE ${sanitizers})
endif()
if(SHEAF_FUZZ)
    # Clang alone objects to NULL + 0, which is the end of an empty array, and the sanitizers keep loops scalar.
    target_compile_options(sheaf_flags INTERFACE -fsanitize=fuzzer-no-link -fno-sanitize=pointer-overflow -Wno-pass-failed)
endif()

# One library per layer, each linked to the one below.
function(sheaf_layer name folder)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c ${folder}/*.cu)
    list(FILTER sources EXCLUDE REGEX "/main\\.c$|${left_out}")
    add_library(${name} STATIC ${sources})
endfunction()

sheaf_layer(sheaf_ground src)
target_link_libraries(sheaf_ground PUBLIC sheaf_flags
    PRIVATE HDF5::HDF5 MPI::MPI_C PNG::PNG TIFF::TIFF ZLIB::ZLIB PkgConfig::ISAL PkgConfig::LZ4 PkgConfig::XXHASH
    PkgConfig::YAML ${CSV_LIBRARY} ${NIFTI_LIBRARY})
target_include_directories(sheaf_ground SYSTEM PRIVATE ${CSV_INCLUDE_DIR} ${NIFTI_INCLUDE_DIR})

sheaf_layer(sheaf_kernels kernels)
target_link_libraries(sheaf_kernels PUBLIC sheaf_ground PRIVATE PkgConfig::FFTW)
target_include_directories(sheaf_kernels SYSTEM PUBLIC ${RANDOM123_INCLUDE_DIR})
if(sheaf_with_cuda)
    target_compile_definitions(sheaf_kernels PUBLIC SHEAF_WITH_CUDA PRIVATE
        SHEAF_CUDA_VERSION="${CUDAToolkit_VERSION_MAJOR}.${CUDAToolkit_VERSION_MINOR}")
    target_link_libraries(sheaf_kernels PRIVATE CUDA::cudart_static CUDA::cufft CUDA::cublas)
endif()

sheaf_layer(sheaf_engine mpi)
target_link_libraries(sheaf_engine PUBLIC sheaf_kernels PRIVATE HDF5::HDF5 ${HDF5_HL_LIBRARIES} MPI::MPI_C PkgConfig::XXHASH)
if(sheaf_with_nccl)
    target_include_directories(sheaf_engine SYSTEM PRIVATE ${NCCL_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
    target_link_libraries(sheaf_engine PRIVATE ${NCCL_LIBRARY})
endif()

sheaf_layer(sheaf_jobs jobs)
target_link_libraries(sheaf_jobs PUBLIC sheaf_engine PRIVATE PkgConfig::JANSSON PkgConfig::XXHASH PkgConfig::YAML)

# A branch keeps the loop of a step scalar. The first of these makes fewer, and the second lifts more out of loops.
if(NOT SHEAF_SANITIZE)
    foreach(layer sheaf_kernels sheaf_jobs)
        target_compile_options(${layer} PRIVATE "$<$<COMPILE_LANG_AND_ID:C,GNU>:-fno-tree-pre;--param=max-unswitch-insns=200>")
    endforeach()
endif()

add_executable(sheaf jobs/main.c)
target_link_libraries(sheaf PRIVATE sheaf_jobs)

add_library(libsheaf SHARED library/call.c library/plan.c)
target_link_libraries(libsheaf PRIVATE sheaf_jobs)
target_link_options(libsheaf PRIVATE LINKER:--no-undefined,--version-script=${PROJECT_SOURCE_DIR}/library/symbols.map)
set_target_properties(libsheaf PROPERTIES OUTPUT_NAME sheaf EXPORT_NAME sheaf)
include(cmake/packages.cmake)
if(SKBUILD)
    return()
endif()

add_library(sheaf_trials STATIC tests/projection_trial.c tests/projection_definition.c tests/lgcp_trial.c)
target_link_libraries(sheaf_trials PUBLIC sheaf_jobs)
add_subdirectory(bench)
if(SHEAF_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
