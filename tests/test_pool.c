/* A pool's copies on whichever device is there. A large one goes to a card by ferry. */
#include "kernels/device/pool.h"
#include "tests/unit.h"

#include <stdlib.h>

static void a_large_copy_arrives_whole(void **state)
{
    enum { COUNT = (1 << 26) + 12345 };
    (void)state;
    sheaf_pool pool = {0};
    int32_t *sent = NULL, *copy = NULL, *returned = NULL;
    assert_ok(sheaf_device_open(sheaf_card_count() ? SHEAF_CUDA : SHEAF_CPU, 0, 2, &pool.device));
    assert_ok(SHEAF_NEW(&sent, COUNT));
    assert_ok(SHEAF_NEW(&returned, COUNT));
    for (int32_t index = 0; index < COUNT; index++)
        sent[index] = index;
    SHEAF_POOL_COPY(&pool, &copy, sent, COUNT);
    assert_ok(pool.status);
    assert_ok(sheaf_device_copy_now(pool.device, returned, copy, pool.bytes));
    assert_memory_equal(sent, returned, COUNT * sizeof *sent);
    sheaf_pool_release(&pool);
    sheaf_device_close(pool.device);
    free(sent);
    free(returned);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_large_copy_arrives_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
