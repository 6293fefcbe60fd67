/* cmocka, with the headers that it wants before it. */
#pragma once

#include "src/status.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define assert_ok(call) assert_string_equal((call) == SHEAF_OK ? "" : sheaf_message(), "")
