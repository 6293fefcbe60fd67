#include "mpi/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

sheaf_status sheaf_lock_take(sheaf_lock *lock, const char *output)
{
    SHEAF_CHECK(sheaf_path_format(&lock->name, "%s.lock", output));
    while (!lock->held) {
        struct stat opened, named;
        lock->descriptor = open(lock->name.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
        if (lock->descriptor < 0)
            return sheaf_fail_errno(SHEAF_BAD_INPUT, output, "create the file");
        const int error = flock(lock->descriptor, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
        /* The run before may have removed the file between our opening and locking it. */
        lock->held = !error && fstat(lock->descriptor, &opened) == 0 && stat(lock->name.text, &named) == 0 &&
                     opened.st_ino == named.st_ino;
        if (!lock->held)
            close(lock->descriptor);
        if (error == EWOULDBLOCK)
            return sheaf_fail(SHEAF_BAD_INPUT, "%s is being written by another run", output);
        if (error) {
            unlink(lock->name.text);
            break;
        }
    }
    return SHEAF_OK;
}

void sheaf_lock_drop(sheaf_lock *lock)
{
    if (!lock->held)
        return;
    unlink(lock->name.text);
    close(lock->descriptor);
    lock->held = false;
}
