/* cmocka, with the headers that it wants before it. */
#pragma once

#include "src/status.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define assert_ok(call) assert_string_equal((call) == SHEAF_OK ? "" : sheaf_message(), "")

/* In float64, which cmocka's own is not. */
#define assert_near(value, expected, tolerance)                                                                        \
    do {                                                                                                               \
        const double found = (value), wanted = (expected);                                                             \
        if (!(fabs(found - wanted) <= (tolerance)))                                                                    \
            fail_msg("%s is %.10g, and not %.10g", #value, found, wanted);                                             \
    } while (0)
