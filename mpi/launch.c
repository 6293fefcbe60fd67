#include "mpi/launch.h"

#include "mpi/nccl_link.h"
#include "mpi/team_mpi.h"
#include "src/h5.h"

#include <stdlib.h>

static const char *launcher_rank(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"};
    for (int index = 0; index < SHEAF_COUNT(names); index++)
        if (getenv(names[index]))
            return getenv(names[index]);
    return NULL;
}

int sheaf_launch_rank(void)
{
    return launcher_rank() ? (int)strtol(launcher_rank(), NULL, 10) : 0;
}

sheaf_status sheaf_launch_begin(void (*guard)(double seconds), double patience, sheaf_team **world)
{
    if (!launcher_rank()) {
        setenv("OMPI_MCA_ess_singleton_isolated", "1", 0); /* or Open MPI starts a daemon, and wants ssh for it */
        setenv("OMPI_MCA_pml", "ob1", 0);                  /* one rank need not probe the network */
        setenv("OMPI_MCA_orte_create_session_dirs", "0",
               0); /* lone ranks would share one, and remove it under each other */
        /* MPI's survey of the host would start the card's driver, which can do that while the job is planned. */
        setenv("HWLOC_COMPONENTS", "-opencl,-gl,-cuda,-nvml", 0);
    }
    /* Shared file pointers, which we never use, leave lock files and semaphores behind a killed run, and a semaphore
     * left taken hangs the next one. */
    setenv("OMPI_MCA_sharedfp", "^lockedfile,sm", 0);
    /* HDF5 crashes as it shuts down if a file has failed to close. Started so, it never shuts down. */
    H5dont_atexit();
    H5open();
    int granted = 0;
    guard(launcher_rank() ? patience : 0);
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &granted) != MPI_SUCCESS)
        return sheaf_fail(SHEAF_LOST, "MPI did not start");
    SHEAF_CHECK(sheaf_team_from_mpi(MPI_COMM_WORLD, world));
    guard(0);
    (*world)->guard = guard;
    sheaf_team_set_patience(*world, patience);
    /* Under an srun that sets up no MPI, every task would believe that it is alone. */
    const char *tasks = getenv("SLURM_STEP_NUM_TASKS");
    if (tasks && strcmp(tasks, "1") != 0 && !launcher_rank() && sheaf_team_size(*world) == 1)
        sheaf_set_message("srun started %s tasks, but MPI sees one; try srun --mpi=pmix, or mpirun", tasks);
    else if (granted < MPI_THREAD_MULTIPLE)
        sheaf_set_message("this MPI library lacks MPI_THREAD_MULTIPLE, which overlapping the writes needs");
    else
        return SHEAF_OK;
    return SHEAF_BAD_INPUT;
}

sheaf_status sheaf_launch_end(sheaf_team *world)
{
    SHEAF_CHECK(sheaf_team_agree(world, SHEAF_OK));
    void (*const guard)(double) = world->guard;
    sheaf_team_guard(world, true);
    sheaf_team_destroy(world);
    MPI_Finalize();
    guard(0);
    return SHEAF_OK;
}

void sheaf_launch_abort(int exit_status)
{
    MPI_Abort(MPI_COMM_WORLD, exit_status);
}

void sheaf_launch_libraries(char *text, size_t size)
{
    char mpi[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    unsigned hdf5[3] = {0};
    MPI_Get_library_version(mpi, &length);
    H5get_libversion(&hdf5[0], &hdf5[1], &hdf5[2]);
    const int nccl = sheaf_nccl_version();
    const int used = snprintf(text, size, "%.*s, parallel HDF5 %u.%u.%u, ",
                              (int)sheaf_min((int)strcspn(mpi, ",\n"), 60), mpi, hdf5[0], hdf5[1], hdf5[2]);
    snprintf(text + used, size - (size_t)used, nccl ? "NCCL %d.%d.%d" : "no NCCL", nccl / 10000, nccl / 100 % 100,
             nccl % 100);
}
