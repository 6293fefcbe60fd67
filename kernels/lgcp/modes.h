/* What a step does to one mode of a field. */
#pragma once

#include "kernels/lgcp/state.h"

/* The root of an eigenvalue and the derivative of that by log rho, from the table's entries on both sides of rho. */
SHEAF_INLINED sheaf_pair sheaf_blended_root(const sheaf_blend *blend, sheaf_pair lower, sheaf_pair upper)
{
    const sheaf_pair root = {
        blend->value[0] * lower.x + blend->value[1] * lower.y + blend->value[2] * upper.x + blend->value[3] * upper.y,
        blend->slope[0] * (upper.x - lower.x) + blend->slope[1] * lower.y + blend->slope[2] * upper.y};
    return root;
}

SHEAF_INLINED void sheaf_add_times(sheaf_pair *target, float factor, sheaf_pair value)
{
    target->x += factor * value.x, target->y += factor * value.y;
}

/* Kicks by a transformed residual, and then follows the prior exactly. */
SHEAF_INLINED void sheaf_move_mode(const sheaf_motion *motion, float kick, sheaf_pair residual, sheaf_pair *q,
                                   sheaf_pair *p)
{
    sheaf_add_times(p, kick, residual);
    sheaf_add_times(q, motion->tangent, *p);
    sheaf_add_times(p, -motion->sine, *q);
    sheaf_add_times(q, motion->tangent, *p);
}
